from listlab.pipeline.job_log import logged
from listlab.store.digests import fetch_raw

logged(snakemake, lambda: fetch_raw(*snakemake.params.download))
