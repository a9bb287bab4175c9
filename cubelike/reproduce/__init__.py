"""The tables and figures of the two papers, made with the public functions."""
