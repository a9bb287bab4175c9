"""Figures. Each function takes and returns matplotlib objects."""
