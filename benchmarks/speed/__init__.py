"""`make bench`: each kind of work beside its peer, in one run."""
