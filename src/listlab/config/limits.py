"""The limits of a config, past which planning would hang or a fit could not be allocated."""

# Entries of a list or mapping, such as seeds or a sweep's values.
MAX_ENTRIES = 1000
# Fits of a study: each dataset, model, variant and sweep point, with each of its seeds.
MAX_RUNS = 10_000
# Values that YAML aliases may add to a config file.
MAX_ALIASED_VALUES = 100_000
MAX_THREADS = 1024
# Of an embedding or a hidden layer.
MAX_WIDTH = 16_384
# Layers, blocks and heads.
MAX_DEPTH = 256
# Positions that a model has parameters for, and negatives per target.
MAX_LENGTH = 100_000
MAX_SYNTHETIC_SIZE = 10_000_000
