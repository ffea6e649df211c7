"""From readings to scores: steps, views, what is usual, and the network."""
