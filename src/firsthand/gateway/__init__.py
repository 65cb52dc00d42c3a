"""The HTTP side of `firsthand serve`: webhooks in, pages and approvals out."""
