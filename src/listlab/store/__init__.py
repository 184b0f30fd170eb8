"""Results named by what went into them, and the documented paths that show them."""
