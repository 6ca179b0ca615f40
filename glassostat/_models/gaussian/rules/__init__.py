"""Rules that select the penalty of the graphical lasso."""
