"""Supernova cosmology on labelled likelihood cubes.

The public names are listed in ``__init__.pyi`` and imported on first use, so that start-up pays only
for what a program calls.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
