"""The fault lab for Kubernetes: faults in a real cluster, each with the page that it causes."""
