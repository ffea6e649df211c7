"""Settings and applications that come over the air. Its modules are in memory only while orders arrive."""

arrived: dict[str, int] = {}  # how many pieces of which change; a transfer outlasts a lost connection
