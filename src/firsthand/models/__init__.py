"""Requests to a language model."""
