study: ml-1m
datasets: [ml-1m]
models: [item-knn, session-knn, transitions, sasrec, blend]
seeds: [0]
cutoffs: [10]
metrics: [hr, ndcg]
