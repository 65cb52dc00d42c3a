"""The embedded Temporal server: the real dev server, shared by concurrent commands."""
