# Every table and figure of Vijaikumar M, Hada and Shevade, "HyperTeNet: Hypergraph and
# Transformer-based Neural Network for Personalized List Continuation".
study: hypertenet-paper
datasets: [aotm, goodreads, spotify, zhihu]
# hypertenet-paper has the settings that the paper states; hypertenet has ours, and is far quicker.
models: [bpr, gmf, neumf, caser, sasrec, amdr, amass, amasr, car, hypertenet-paper, hypertenet]
seeds: [0, 1, 2, 3, 4]
select_by: sampled/ndcg@5
extra_tables: [properties]

# The defaults were chosen on AotM. To search on each dataset, with one budget for all models:
# tuning: {trials: 30}

ablations:
  networks:
    title: the three networks (Figure 2)
    model: hypertenet
    variants:
      SSN only: {mgnn: false}
      MGNN + SSN: {uhgnn: false}
      MGNN + UHGNN + SSN: {}
  embeddings:
    title: graph against plain embeddings (Figure 3)
    model: hypertenet
    variants:
      Plain embeddings: {graph_inputs: false}
      MGNN embeddings: {}

sweeps:
  neighbours:
    title: nearest neighbours (Figure 4a)
    model: hypertenet
    setting: neighbours
    values: [5, 10, 25, 50, 100]
    datasets: [aotm, goodreads]
  length:
    title: maximum sequence length (Figure 4b)
    model: hypertenet
    setting: max_length
    values: [5, 20, 100, 300]
    datasets: [aotm, goodreads]
  width: {title: embedding size, model: hypertenet, setting: width, values: [8, 32, 64, 96, 256]}
  blocks: {title: transformer blocks, model: hypertenet, setting: blocks, values: [1, 2, 3, 4]}
  negatives: {title: training negatives, model: hypertenet, setting: negatives, values: [1, 4, 7]}
