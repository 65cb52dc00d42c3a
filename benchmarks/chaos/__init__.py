"""Refunds and ops actions under seeded faults, judged from the targets' own records."""
