"""What Prometheus's series say about an alert."""
