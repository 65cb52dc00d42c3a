"""The queries that a diagnosis sends to Prometheus."""
