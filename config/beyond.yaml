# This project's own models beside the published ones, and what each of their parts adds.
# It shares the published models' runs with hypertenet-paper.yaml.
study: beyond
datasets: [aotm]
models:
  - popularity
  - item-knn
  - rp3beta
  - bpr
  - gmf
  - neumf
  - caser
  - sasrec
  - amdr
  - amass
  - amasr
  - car
  - hypertenet
  - sasrec-softmax
  - spectral
  - hypertenet-plus
  - blend
seeds: [0, 1, 2, 3, 4]

variants:
  sasrec-softmax: {model: sasrec, label: SASRec (softmax), loss: softmax}

ablations:
  plus:
    title: HyperTeNet+ with one part changed back
    model: hypertenet-plus
    variants:
      HyperTeNet+: {}
      Cross-entropy loss: {loss: original}
      No owner signal: {owner_signal: false}
      No transition bonus: {transitions: 0}
      No shuffled lists: {shuffle_share: 0}
      Dot products: {cosine_scale: null}
      Absolute positions: {positions: absolute}
      Skip-gram graphs: {graph_source: skipgram}
      Weight matrices: {graph_weights: true}
      No weight averaging: {averaging: 0}
      List vectors and graph phase: {list_mask: 0.8, graph_phase: true}
  signals:
    title: the blend without each group of signals
    model: blend
    variants:
      Blend: {}
      No members: {members: []}
      No owner: {signals: [together, order, neighbours]}
      No order tables: {signals: [owner, together, neighbours]}
      No co-occurrence: {signals: [owner, order, neighbours]}
      No similar lists: {signals: [owner, together, order]}
      No second stage: {epochs: 0}
  counts:
    title: what the blend would gain from the core filter's trace
    model: blend
    variants:
      Low counts hidden: {}
      All counts: {count_floor: 0}
