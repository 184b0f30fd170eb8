# Spotify's own playlists, unfiltered, read as a user's table: the next track, and new tracks.
study: spotify-archive
datasets: [next-track, new-tracks]
models: [popularity, item-knn, content-knn, blend]
seeds: [0]
cutoffs: [20]
metrics: [ndcg]
data:
  next-track: &playlists {path: spotify-archive/playlists.csv.gz, features: [artists, album]}
  new-tracks: {<<: *playlists, split: {method: new-items}}
