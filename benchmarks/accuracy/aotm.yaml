# This project's models on AotM, beside the classic baselines.
study: aotm
datasets: [aotm]
models: [popularity, item-knn, user-knn, rp3beta, ials, bpr, hypertenet, spectral, hypertenet-plus, blend]
seeds: [0]
metrics: [hr, ndcg]
