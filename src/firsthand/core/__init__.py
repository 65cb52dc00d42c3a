"""Values and rules that every workflow shares."""
