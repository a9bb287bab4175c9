"""Median statistics of plain measurements."""
