"""The shipped agent: a support ticket becomes a verified refund."""
