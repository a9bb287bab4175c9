"""Using cubelike's likelihoods from other codes."""
