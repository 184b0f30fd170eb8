# The store decides what is due, from settings, data and code. Snakemake need not look at them.
rerun-triggers: [mtime]
rerun-incomplete: true
# One diverging model must not cost the others their results.
keep-going: true
scheduler: greedy
quiet: [rules, host]
