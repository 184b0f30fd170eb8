rule skipgram:
    """Embed the nodes by random walks and skip-gram."""
    input:
        ancient(jobs.inputs("skipgram")),
    output:
        touch(jobs.output("skipgram")),
    log:
        jobs.log("skipgram"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("skipgram")
    resources:
        **jobs.resources("skipgram"),
    params:
        job=jobs.params("skipgram"),
    script:
        "../scripts/job.py"


rule spectral:
    """Embed the nodes by truncated SVD."""
    input:
        ancient(jobs.inputs("spectral")),
    output:
        touch(jobs.output("spectral")),
    log:
        jobs.log("spectral"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("spectral")
    resources:
        **jobs.resources("spectral"),
    params:
        job=jobs.params("spectral"),
    script:
        "../scripts/job.py"


rule knn:
    """Link each user, item and list to its K nearest."""
    input:
        ancient(jobs.inputs("knn")),
    output:
        touch(jobs.output("knn")),
    log:
        jobs.log("knn"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("knn")
    resources:
        **jobs.resources("knn"),
    params:
        job=jobs.params("knn"),
    script:
        "../scripts/job.py"
