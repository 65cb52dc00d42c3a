"""The workflows that diagnose an alert, tell people, and carry out its fix."""
