# The field's public benchmarks, with the published figures beside ours in the report.
# The whole study takes hours; choose a part with --config "datasets=[beauty]".
study: benchmarks
datasets: [beauty, toys, sports, ml-1m, gowalla]
models:
  - popularity
  - item-knn
  - rp3beta
  - session-knn
  - transitions
  - bpr
  - mult-vae
  - lightgcn
  - gf-cf
  - chebycf
  - gru4rec
  - bert4rec
  - sasrec
  - bsarec
  - hypertenet
  - hypertenet-plus
  - blend
seeds: [0]
cutoffs: [10, 20]

variants:
  gf-cf: {model: chebycf, label: GF-CF, filter: gf-cf, rank: 256, alpha: 0.3, beta: 0.5}
