"""Scores Firsthand on incidents that other people made and labelled. One folder for each set."""
