"""What an action is, and each decision about one that needs no outside system."""
