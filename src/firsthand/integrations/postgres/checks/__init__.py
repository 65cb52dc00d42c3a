"""Pure functions of the evidence."""
