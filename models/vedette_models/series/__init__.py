"""The one pipeline for every numeric series: readings, steps, windows, distances to the centres, tokens, scores."""
