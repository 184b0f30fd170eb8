# What runs when no other config is given. README.md beside this file lists every key.
datasets: [demo]
models: [popularity, item-knn, sasrec, hypertenet, blend]
seeds: [0, 1, 2]
