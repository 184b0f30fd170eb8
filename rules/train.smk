rule tune:
    """Search one model's settings on validation."""
    input:
        ancient(jobs.inputs("tune")),
    output:
        touch(jobs.output("tune")),
    log:
        jobs.log("tune"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("tune")
    resources:
        **jobs.resources("tune"),
    params:
        job=jobs.params("tune"),
    script:
        "../scripts/job.py"


rule train:
    """Fit one model with one seed, stopping early on validation."""
    input:
        ancient(jobs.inputs("train")),
    output:
        touch(jobs.output("train")),
    log:
        jobs.log("train"),
    # Long jobs go first, so that short ones fill the end of a run.
    priority: 1
    conda:
        ENVIRONMENT
    threads: jobs.threads("train")
    resources:
        **jobs.resources("train"),
    params:
        job=jobs.params("train"),
    script:
        "../scripts/job.py"
