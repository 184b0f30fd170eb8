"""Metric learning, with adversarial training."""
