"""Deterministic orchestration. Guard any change to the order of commands with `patched`."""
