"""Catalogues: named releases, users' tables and their covariances."""
