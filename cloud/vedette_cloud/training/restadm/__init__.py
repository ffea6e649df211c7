"""Trains RESTADM: ordinary series are disturbed, run through the pipeline, and reconstructed as they were."""
