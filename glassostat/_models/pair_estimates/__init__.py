"""Each pair's partial correlation and precision entry, given other variables, with its errors.

Pairs are the columns (i, j) of an array of shape (2, n_pairs). `neighbors` is a boolean adjacency
matrix of shape (p, p), or None to condition each pair on all other variables.
"""
