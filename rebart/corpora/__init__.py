"""The corpora: their names, their downloads, and the data folder that they are prepared into."""
