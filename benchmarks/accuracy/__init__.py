"""The fault lab: real faults with a known cause, and how often a diagnosis names it."""
