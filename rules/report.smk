rule manifest:
    """Record what the study is."""
    input:
        ancient(jobs.inputs("manifest")),
    output:
        touch(jobs.output("manifest")),
    log:
        jobs.log("manifest"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.threads("manifest")
    resources:
        **jobs.resources("manifest"),
    params:
        job=jobs.params("manifest"),
    script:
        "../scripts/job.py"


rule report:
    """Build the tables, the figures and the page."""
    input:
        ancient(jobs.inputs("report")),
    output:
        touch(jobs.output("report")),
    log:
        jobs.log("report"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: jobs.threads("report")
    resources:
        **jobs.resources("report"),
    params:
        job=jobs.params("report"),
    script:
        "../scripts/job.py"
