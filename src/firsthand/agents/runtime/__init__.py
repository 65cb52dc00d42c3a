"""The agent loop: one pure function from a run's state to its next step."""
