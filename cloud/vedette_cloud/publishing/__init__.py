"""The central broker, and pushing signed models through it."""
