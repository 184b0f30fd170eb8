study: markov
datasets: [demo]
models: [popularity, markov]
model_files:
  markov: examples/markov.py
tuning: {trials: 8}
