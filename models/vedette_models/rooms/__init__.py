"""Simulated rooms, and disturbances to add to any room. The starter model is trained on nothing else."""
