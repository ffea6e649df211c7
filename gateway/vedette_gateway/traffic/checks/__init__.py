"""Plain checks, for attacks that a protocol or a shape gives away."""
