study: stored
datasets: [demo]
models: [item-knn, blend]
seeds: [0]
data: {demo: {synthetic: {users: 12, lists: 90, items: 90}}}
params:
  blend: {members: [item-knn, bpr], ranks: [4], min_leaf: 5, trees: 5}
  bpr: {width: 8, max_epochs: 20}
recommend: {model: item-knn, k: 3}
