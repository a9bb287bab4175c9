"""The versions that every product records."""

__version__ = "0.1.0"

FORMAT_VERSION = 1
"""Layout of a saved product. A change needs a migration, so that older products still open."""
