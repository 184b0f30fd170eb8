study: stored
datasets: [demo]
models: [sasrec, car, hypertenet-plus]
seeds: [0]
data: {demo: {synthetic: {users: 40, lists: 60, items: 60}}}
params:
  sasrec: {width: 4, max_epochs: 10, max_length: 8}
  car: {width: 4, max_epochs: 10, max_length: 8}
  hypertenet-plus: {width: 4, hyper_width: 2, neighbours: 3, max_epochs: 5, max_length: 8}
