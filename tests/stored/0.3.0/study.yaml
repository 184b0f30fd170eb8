study: stored
datasets: [mine]
data: {mine: {path: lists.csv, features: [artist]}}
models: [markov, sasrec, blend]
model_files: {markov: markov.py}
seeds: [3]
params:
  blend: {members: [sasrec, item-knn], ranks: [4], list_ranks: [8], order_ranks: [8], table_size: 20}
  sasrec: {width: 8, max_epochs: 30}
recommend: {model: blend, k: 3}
