"""Public data sets and labelled captures, read into arrays."""
