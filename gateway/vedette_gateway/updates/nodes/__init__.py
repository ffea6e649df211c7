"""Settings and applications on their way to nodes: request -> changes -> rollouts -> exchange -> trial."""
