"""Models as hypotheses: automatic grids and posterior model probabilities."""
