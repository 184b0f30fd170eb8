"""Baselines that read a list in order."""
