rule bundle:
    """Switch one documented folder to the study's results, in one step."""
    input:
        ancient(jobs.view_inputs),
    output:
        touch(f"{jobs.markers}/bundle/{{view}}"),
    log:
        "results/logs/bundle/{view}.log",
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=30,
    params:
        view=jobs.view_params,
    script:
        "../scripts/bundle.py"


# The rules below run nothing, so Snakemake deletes none of their outputs. They let a documented
# path be a target, or the input of a rule of your own.


ruleorder: report_files > result_file
ruleorder: report_files > result_folder


rule result_file:
    input:
        lambda wildcards: jobs.behind(wildcards.path),
    output:
        "results/{path}",
    log:
        touch(f"{jobs.markers}/paths/{{path}}.log"),
    wildcard_constraints:
        path=rf"{jobs.path_pattern}/.*\.(?:csv|html|json|md|parquet|pdf|safetensors|tex)",
    localrule: True
    threads: 1
    resources:
        mem_mb=100,
        runtime=1,


rule result_folder:
    input:
        lambda wildcards: jobs.behind(wildcards.path),
    output:
        directory("results/{path}"),
    log:
        touch(f"{jobs.markers}/paths/{{path}}.log"),
    wildcard_constraints:
        path=rf"{jobs.path_pattern}/(?:data|figures|model|tables)",
    localrule: True
    threads: 1
    resources:
        mem_mb=100,
        runtime=1,


rule report_files:
    """What Snakemake's own report takes from ours."""
    input:
        lambda wildcards: jobs.behind(f"{jobs.graph.report}/index.html"),
    output:
        report(
            f"{jobs.report}/index.html",
            caption="../workflow/report/page.rst",
            category="Report",
        ),
        report(
            f"{jobs.report}/results.csv",
            caption="../workflow/report/results.rst",
            category="Tables",
        ),
        report(
            f"{jobs.report}/significance.csv",
            caption="../workflow/report/significance.rst",
            category="Tables",
        ),
        report(
            directory(f"{jobs.report}/figures"),
            patterns=["{name}.pdf"],
            category="Figures",
        ),
    log:
        touch(f"{jobs.markers}/paths/report.log"),
    localrule: True
    threads: 1
    resources:
        mem_mb=100,
        runtime=1,
