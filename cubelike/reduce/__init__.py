"""Priors, and the reductions of a cube to posteriors, intervals, contours and evidence."""
