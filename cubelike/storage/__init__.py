"""netCDF products: atomic, resumable saving and lazy opening."""
