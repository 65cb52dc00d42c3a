"""Pure functions of what the collector kept."""
