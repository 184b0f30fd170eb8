"""Item-item and list-list models."""
