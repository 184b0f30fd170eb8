"""The model interface, the registry, and one folder per family.

The folders' `__init__` files stay empty, so that settings can be imported without torch.
"""
