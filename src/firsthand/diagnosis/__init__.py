"""Diagnosis as pure functions: captures in, graded evidence and hypotheses out."""
