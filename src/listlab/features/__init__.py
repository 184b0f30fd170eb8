"""Node embeddings and the K-NN graphs built from them."""
