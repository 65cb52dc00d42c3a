"""firsthand.toml and the environment variables."""
