"""CMB and BAO likelihoods that multiply into a cube."""
