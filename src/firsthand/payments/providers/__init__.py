"""The built-in payment providers."""
