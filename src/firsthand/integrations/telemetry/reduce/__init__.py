"""Reduces `Tables` to what was so before an onset, and since."""
