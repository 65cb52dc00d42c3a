"""What being on call needs decided: occurrences, notices, marks, and their settings."""
