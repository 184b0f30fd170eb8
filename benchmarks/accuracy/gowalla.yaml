study: gowalla
datasets: [gowalla]
models: [item-knn, rp3beta, gf-cf, chebycf, blend]
seeds: [0]

variants:
  gf-cf: {model: chebycf, label: GF-CF, filter: gf-cf, rank: 256, alpha: 0.3, beta: 0.5}
