"""Models on a gateway: kept, received, tried and swapped."""
