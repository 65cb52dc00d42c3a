"""The actions on this machine."""
