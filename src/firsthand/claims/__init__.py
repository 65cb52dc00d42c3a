"""The claim verifier: whether what a model says is what its evidence says."""
