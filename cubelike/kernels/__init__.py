"""Numerics on bare arrays. Nothing here knows xarray or dask."""
