"""The Gaussian graphical model: the lasso, its refits, and the rules that tune it."""
