"""From a fit to the numbers of a paper: comparisons, tension, derived quantities and tables."""
