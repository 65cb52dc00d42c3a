"""The actions on a cluster's objects. Each is pinned, respects disruption budgets and runs once."""
