study: implicit
datasets: [demo]
models: [popularity, item-knn, als]
variants:
  als: {model: imported, label: ALS (implicit), path: als.parquet}
