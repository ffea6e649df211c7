"""From frames to a packet table, to rows of features, to classes."""
