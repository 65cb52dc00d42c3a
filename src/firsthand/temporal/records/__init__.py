"""Runs as Temporal keeps them, for the commands and the gateway."""
