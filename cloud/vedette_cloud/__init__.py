"""Data sets, training, evaluation and publishing."""
