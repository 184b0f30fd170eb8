study: beauty
datasets: [beauty]
models:
  [item-knn, session-knn, transitions, sasrec, bsarec, hypertenet-plus, blend-attributes, blend-ids]
seeds: [0]
cutoffs: [10]
metrics: [hr, ndcg]

# No other model here reads the attributes, so the blend that is tested against them does not.
variants:
  blend-attributes: {model: blend, label: Blend (with attributes)}
  blend-ids: {model: blend, label: Blend (ids alone), signals: [owner, together, order, neighbours]}
