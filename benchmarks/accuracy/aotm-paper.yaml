# config/hypertenet-paper.yaml on AotM, with its two ablations and its sweeps of K and of length.
study: aotm-paper
datasets: [aotm]
models: [popularity, bpr, gmf, neumf, caser, sasrec, amdr, amass, amasr, car, hypertenet]
seeds: [0]
metrics: [hr, ndcg]

ablations:
  parts:
    title: the parts of HyperTeNet (Figures 2 and 3)
    model: hypertenet
    variants:
      SSN only: {mgnn: false}
      MGNN + SSN: {uhgnn: false}
      All three, on plain embeddings: {graph_inputs: false}
      HyperTeNet: {}

sweeps:
  neighbours: {title: K (Figure 4a), model: hypertenet, setting: neighbours, values: [5, 10, 25, 50, 100]}
  length: {title: length (Figure 4b), model: hypertenet, setting: max_length, values: [2, 5, 20, 300]}
