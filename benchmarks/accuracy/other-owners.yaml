# Another draw of AotM's owners, on which no setting was chosen. Beside HyperTeNet it has the
# baselines that are best under full ranking.
study: other-owners
datasets: [aotm]
models: [popularity, item-knn, rp3beta, bpr, hypertenet, spectral, hypertenet-plus, blend]
seeds: [0]
metrics: [hr, ndcg]
data:
  aotm: {subset: {seed: 8}}
