"""Compiled kernels, top-k and chunking. Nothing here imports a model."""
