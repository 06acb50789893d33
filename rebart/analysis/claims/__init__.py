"""The claims of the paper and of the poster, each a small function with a stated rule."""
