"""Layers that several models share. Nothing here imports a model."""
