"""Expansion histories: the built-in family, users' own functions, and those that have a name."""
