"""The models of the poster "Reconstructing Documents": n-grams and word vectors."""
