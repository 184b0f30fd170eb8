"""Matrix factorisation and its relatives."""
