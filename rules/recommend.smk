rule refit:
    """Fit a chosen model again on all rows."""
    input:
        ancient(jobs.inputs("refit")),
    output:
        touch(jobs.output("refit")),
    log:
        jobs.log("refit"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("refit")
    resources:
        **jobs.resources("refit"),
    params:
        job=jobs.params("refit"),
    script:
        "../scripts/job.py"


rule refresh:
    """Fit the served model again on the present rows, as it was chosen."""
    input:
        ancient(jobs.inputs("refresh")),
    output:
        touch(jobs.output("refresh")),
    log:
        jobs.log("refresh"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("refresh")
    resources:
        **jobs.resources("refresh"),
    params:
        job=jobs.params("refresh"),
    script:
        "../scripts/job.py"


rule export:
    """Write the top k for every list."""
    input:
        ancient(jobs.inputs("export")),
    output:
        touch(jobs.output("export")),
    log:
        jobs.log("export"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("export")
    resources:
        **jobs.resources("export"),
    params:
        job=jobs.params("export"),
    script:
        "../scripts/job.py"
