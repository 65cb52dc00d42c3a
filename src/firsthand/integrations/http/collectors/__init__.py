"""What is read from the worker, and on the hosts."""
