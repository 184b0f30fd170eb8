"""One reader per raw format; each returns a `Raw`."""
