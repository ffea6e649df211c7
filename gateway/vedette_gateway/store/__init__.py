"""The local SQLite store: an append-only log of readings, and what is derived from it."""
