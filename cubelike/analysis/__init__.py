"""From a fit to the numbers of a paper: comparisons, goodness of fit, tension, derived quantities and tables."""
