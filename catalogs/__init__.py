"""Data only: small published tables and the registry of releases."""
