# The models that need no knowledge graph and no items x items matrix, and that fit in minutes.
# Validation is a random fifth. Under that split the blend, like the others, reads no order.
study: amazon-book
datasets: [amazon-book]
models: [popularity, pure-svd, bpr, ials, spectral, item-knn, user-knn, p3alpha, rp3beta, blend]
select_by: full/recall@20
seeds: [0]
data:
  amazon-book: {split: {method: published}}
