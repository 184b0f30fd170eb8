# What keeps HyperTeNet from learning the order that `demo` plants. Each variant adds a setting.
study: order
datasets: [demo]
models: [hypertenet, sasrec, gru4rec, hypertenet-plus]
seeds: [0]
cutoffs: [20]
metrics: [ndcg]

ablations:
  order:
    title: HyperTeNet with one more setting in each row
    model: hypertenet
    variants:
      Defaults: {}
      No graph phase or list vectors: &first {graph_phase: false, list_mask: 1}
      Softmax loss: &second {<<: *first, loss: softmax}
      Scaled inputs: &third {<<: *second, scaled_inputs: true}
      No smoothing: &fourth {<<: *third, neighbour_weight: 0}
      No added context: {<<: *fourth, final_score: output}
