"""Benchmarks: the models against their baselines, with reports."""
