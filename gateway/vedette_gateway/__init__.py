"""The daemon: intake, store, detection, outputs, and the `vedette` command."""
