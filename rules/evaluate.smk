rule evaluate:
    """Rank the test items, against the sampled negatives and against the whole catalogue."""
    input:
        ancient(jobs.inputs("evaluate")),
    output:
        touch(jobs.output("evaluate")),
    log:
        jobs.log("evaluate"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("evaluate")
    resources:
        **jobs.resources("evaluate"),
    params:
        job=jobs.params("evaluate"),
    script:
        "../scripts/job.py"


rule metrics:
    """Compute each query's metrics from the ranks, without the model."""
    input:
        ancient(jobs.inputs("metrics")),
    output:
        touch(jobs.output("metrics")),
    log:
        jobs.log("metrics"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.threads("metrics")
    resources:
        **jobs.resources("metrics"),
    params:
        job=jobs.params("metrics"),
    script:
        "../scripts/job.py"
