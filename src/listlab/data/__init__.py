"""Datasets in memory: reading, cutting down and splitting."""
