"""The default rule: a starting graph from the lasso path, a graph search, and a refit."""
