"""One check a resource. Each confirms the symptom, then proposes and rules out causes."""
