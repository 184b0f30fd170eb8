# listlab: from raw user-generated lists to trained recommenders and paper-ready tables.

from pathlib import Path

from listlab.pipeline import console
from listlab.pipeline.schedule import Schedule

HERE = Path(str(workflow.current_basedir))
# Relative to the files in rules/.
ENVIRONMENT = "../workflow/envs/listlab.yaml"


configfile: HERE / "config" / "config.yaml"


# Results live in a store, named by their content. The rules' files only mark which jobs are done,
# and their inputs are ancient because dates decide nothing. docs/architecture.md has more.
jobs = Schedule(config, workflow)


wildcard_constraints:
    dataset=r"[^/]+",
    entry=r"[^/]+",
    seed=r"\d+",


report: "workflow/report/study.rst"


rule all:
    default_target: True
    input:
        jobs.page,
        jobs.views(),


include: "rules/fetch.smk"
include: "rules/data.smk"
include: "rules/graphs.smk"
include: "rules/train.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"
include: "rules/recommend.smk"
include: "rules/views.smk"


jobs.locate(str(rules.check_data.output[0]))


onstart:
    console.hide_routine_lines(logger)
    if workflow.non_local_exec:
        console.check_submittable(Path.cwd(), *workflow.configfiles)


onsuccess:
    jobs.finish()


onerror:
    jobs.ending.explain()
