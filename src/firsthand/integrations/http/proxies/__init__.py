"""The config and log formats of nginx and HAProxy."""
