"""Features and scores for regular series with many channels, such as server metrics."""
