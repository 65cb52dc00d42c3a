"""The workflow that runs any action, and its parts."""
