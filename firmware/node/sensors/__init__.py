"""Where readings come from: one driver a sensor, and the sampler that asks them."""
