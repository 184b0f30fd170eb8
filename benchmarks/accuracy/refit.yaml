study: refit
datasets: [aotm]
models: [item-knn, bpr, hypertenet]
seeds: [0]
metrics: [hr, ndcg]
data:
  aotm: {split: {refit: true}}
