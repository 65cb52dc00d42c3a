"""Each file here is a payment provider, named after the file."""
