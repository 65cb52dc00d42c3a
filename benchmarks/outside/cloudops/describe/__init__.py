"""Turns what `kubectl describe` prints back into the objects that the API served."""
