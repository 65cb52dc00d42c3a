"""The fault lab for chains: faults in a real three-tier stack, with the alert at its front."""
