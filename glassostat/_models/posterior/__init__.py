"""The posterior distribution of a sparse precision matrix, by Markov chain Monte Carlo."""
