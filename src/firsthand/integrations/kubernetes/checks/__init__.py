"""Pure functions that follow a symptom through the objects to the field that is wrong."""
