# What the benchmarks read: the splits, HyperTeNet's graphs and a fitted blend.
study: benchmarks
datasets: [aotm]
models: [popularity, blend]
seeds: [0]
