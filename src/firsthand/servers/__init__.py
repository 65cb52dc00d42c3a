"""What the integrations of network servers share: proxies, applications and databases."""
