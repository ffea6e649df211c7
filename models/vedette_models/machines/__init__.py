"""Machines: any set of numeric channels that move together, scored jointly at the data's own period."""
