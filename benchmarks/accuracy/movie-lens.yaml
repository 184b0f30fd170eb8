# config/thesis.yaml on movie-lens with one seed and shorter sweeps, and with this project's models.
study: movie-lens
datasets: [movie-lens]
models:
  [popularity, item-knn, user-knn, slim-bpr, pure-svd, bpr, ials, svdpp, asysvd, p3alpha, rp3beta,
   ease, simple-hgn, amf, mult-vae, spectral, blend]
select_by: full/recall@20
seeds: [0]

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
  k1: {title: "AMF's rank k1", model: amf, setting: width, values: [8, 32, 128]}
  k2: {title: "AMF's rank k2", model: amf, setting: user_rank, values: [1, 4, 16]}
  k3: {title: "AMF's rank k3", model: amf, setting: item_rank, values: [1, 4, 16]}
