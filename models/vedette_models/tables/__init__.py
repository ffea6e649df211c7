"""Columns that belong together, such as a machine's, as series of the one pipeline."""
