"""Refunds: their rules, and the providers that pay them."""
