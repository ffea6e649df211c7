"""Settings and applications that come over the air. It is in memory only while orders arrive."""
