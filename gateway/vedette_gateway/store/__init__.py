"""The local SQLite store: a log of recent readings, sealed columns of older ones, and what is derived from them."""
