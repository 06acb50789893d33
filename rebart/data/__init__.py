"""Documents, their shuffles, and the corpora that they come from."""
