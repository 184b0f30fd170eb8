# Use with --workflow-profile slurm. It replaces the default profile, so it repeats these four.
rerun-triggers: [mtime]
rerun-incomplete: true
keep-going: true
scheduler: greedy

# Not "rules", which would hide the errors of sbatch.
quiet: [host]

executor: slurm
jobs: 100
local-cores: 2
latency-wait: 60
# Only here: retries set on a rule would also repeat within each allocation.
retries: 2
slurm-requeue: true
# Works without an accounting database.
slurm-status-command: squeue
# squeue forgets a finished job after MinJobAge, and the plugin then waits for it forever. It polls
# at least every 180 s, and uses sacct if MinJobAge is under three times this delay.
slurm-init-seconds-before-status-checks: 61
# Otherwise the command goes inside double quotes, where a shell expands what a path contains.
slurm-pass-command-as-script: true
# Two short steps wait in the queue once. Snakemake drops sbatch's message when a group is refused,
# so ingest, the first job to meet a wrong account or partition, stays apart.
groups: [subset=prepare, split=prepare]
