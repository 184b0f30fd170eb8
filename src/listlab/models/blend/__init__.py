"""The two-stage recommender."""
