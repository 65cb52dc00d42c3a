"""The activities behind every action: submit, look, execute, confirm, lock and record."""
