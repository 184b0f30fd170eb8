rule fetch:
    """Download a raw file. It is local because compute nodes often have no network."""
    output:
        touch(f"{jobs.markers}/fetch/{{raw_file}}"),
    log:
        "results/logs/fetch/{raw_file}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=30,
    params:
        download=jobs.download,
    script:
        "../scripts/fetch.py"
