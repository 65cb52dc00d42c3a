"""The state that Firsthand keeps in Temporal, read and written without a worker."""
