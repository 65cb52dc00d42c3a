"""The rules of being on call: occurrences, notices, marks, and their settings."""
