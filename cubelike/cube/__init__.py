"""Parameter grids and the lazy cubes computed over them."""
