"""Where readings and incidents go from the store. Each output follows it with a cursor of its own."""
