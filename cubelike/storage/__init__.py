"""netCDF products: atomic, resumable saving, and lazy opening that checks what it reads."""
