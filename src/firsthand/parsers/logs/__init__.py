"""Logs: file → text (unpacked, decoded, flattened) → records → rows."""
