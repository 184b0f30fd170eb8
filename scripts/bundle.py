from listlab.pipeline.job_log import logged
from listlab.pipeline.publishing import publish_view

logged(snakemake, lambda: publish_view(*snakemake.params.view))
