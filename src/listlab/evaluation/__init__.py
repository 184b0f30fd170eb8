"""Ranking, metrics, slices and significance."""
