"""What the Snakemake rules need: the stages, the graph of jobs, and which of them are due."""
