"""Cloud-OpsBench: Kubernetes faults, saved as the output of kubectl and other tools."""
