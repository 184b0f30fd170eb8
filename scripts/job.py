from listlab.pipeline.handover import run_job

run_job(snakemake)
