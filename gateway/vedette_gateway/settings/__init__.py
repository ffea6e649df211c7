"""One TOML file, in which every setting is optional."""
