"""Another library's scores, standing as a model."""
