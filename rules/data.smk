rule ingest:
    """Read a dataset's files into rows of text ids."""
    input:
        ancient(jobs.inputs("ingest")),
    output:
        touch(jobs.output("ingest")),
    log:
        jobs.log("ingest"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("ingest")
    resources:
        **jobs.resources("ingest"),
    params:
        job=jobs.params("ingest"),
    script:
        "../scripts/job.py"


rule subset:
    """Settle repeats, draw owners and core-filter."""
    input:
        ancient(jobs.inputs("subset")),
    output:
        touch(jobs.output("subset")),
    log:
        jobs.log("subset"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("subset")
    resources:
        **jobs.resources("subset"),
    params:
        job=jobs.params("subset"),
    script:
        "../scripts/job.py"


rule split:
    """Split into training, validation and test rows, and draw the fixed negatives."""
    input:
        ancient(jobs.inputs("split")),
    output:
        touch(jobs.output("split")),
    log:
        jobs.log("split"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("split")
    resources:
        **jobs.resources("split"),
    params:
        job=jobs.params("split"),
    script:
        "../scripts/job.py"


rule triples:
    """Read a knowledge graph, only if a model needs it."""
    input:
        ancient(jobs.inputs("triples")),
    output:
        touch(jobs.output("triples")),
    log:
        jobs.log("triples"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("triples")
    resources:
        **jobs.resources("triples"),
    params:
        job=jobs.params("triples"),
    script:
        "../scripts/job.py"


rule scores:
    """Read another library's scores for the test queries."""
    input:
        ancient(jobs.inputs("scores")),
    output:
        touch(jobs.output("scores")),
    log:
        jobs.log("scores"),
    conda:
        ENVIRONMENT
    threads: jobs.threads("scores")
    resources:
        **jobs.resources("scores"),
    params:
        job=jobs.params("scores"),
    script:
        "../scripts/job.py"


rule check_data:
    """Hold all training back until every dataset of the study has proved usable."""
    input:
        jobs.views("data/"),
    output:
        touch(jobs.checked),
    log:
        touch("results/logs/check_data.log"),
    localrule: True
    threads: 1
    resources:
        mem_mb=100,
        runtime=1,
