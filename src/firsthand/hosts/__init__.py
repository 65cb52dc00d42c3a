"""How a collector or an action reaches a machine: this one, or another over SSH."""
