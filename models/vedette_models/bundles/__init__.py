"""A trained model as one file, and running it."""
