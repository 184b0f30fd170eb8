# He et al.'s Spotify playlists, saved as a table of `list` and `item`.
study: attlist
datasets: [attlist]
models: [popularity, ials, item-knn, rp3beta, blend]
seeds: [0]
metrics: [recall, ndcg, r-precision, clicks]
cutoffs: [20]
data:
  attlist: {path: attlist-spotify/lists.csv, split: {method: tail, test_share: 0.2}}
