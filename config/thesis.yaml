# Every table and analysis of Zhitao He, "Reproducing work for Simple-HGN and proposing a novel
# algorithm named attention-based matrix factorization". The report holds the performance, carousel
# and popularity analyses, and the published figures beside ours.
study: thesis
datasets: [movie-lens, yelp2018, last-fm, amazon-book]
models:
  - popularity
  - item-knn
  - user-knn
  - slim-bpr
  - pure-svd
  - bpr
  - ials
  - svdpp
  - asysvd
  - p3alpha
  - rp3beta
  - ease
  - simple-hgn
  - amf
seeds: [0, 1, 2]
select_by: full/recall@20
extra_tables: [carousel]

# The defaults were chosen on MovieLens. To search on each dataset, with the thesis's budget:
# tuning: {trials: 35}

ablations:
  simple-hgn:
    title: the parts of Simple-HGN (Table 2)
    model: simple-hgn
    variants:
      Complete: {}
      Graph only: {pretrained: null, learning_rate: 0.02}  # it starts from nothing
      Embeddings only: {model: bpr}
      Shuffled knowledge graph: {shuffle_triples: true}

sweeps:
  k1: {title: "AMF's rank k1", model: amf, setting: width, values: [2, 8, 32, 128], datasets: [movie-lens]}
  k2: {title: "AMF's rank k2", model: amf, setting: user_rank, values: [1, 4, 16, 64], datasets: [movie-lens]}
  k3: {title: "AMF's rank k3", model: amf, setting: item_rank, values: [1, 4, 16, 64], datasets: [movie-lens]}
