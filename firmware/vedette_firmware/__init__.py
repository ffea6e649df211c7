"""The host's side of a node: flashing, and the simulated board."""
