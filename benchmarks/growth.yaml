# The AotM subset, the whole crawl (6 times its rows) and synthetic lists (10 times).
# Walks and epochs cost the same each, so one of each shows how they grow.
study: growth
models: [hypertenet]
seeds: [0]
data:
  aotm: {graphs: {skipgram: {walks: 1}}}
  aotm-full: {graphs: {skipgram: {walks: 1}}}
  synthetic:
    format: synthetic
    synthetic: {users: 12000, lists: 180000, items: 160000}
    graphs: {skipgram: {walks: 1}}
params:
  hypertenet: {max_epochs: 1}
