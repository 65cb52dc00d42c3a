"""Each collector is a function from a host and a request to what it saw. None writes."""
