"""Each fills `Tables` from one kind of store or file."""
