"""Typed settings. Nothing here imports torch, because the Snakefile validates them."""
