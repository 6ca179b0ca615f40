"""The Gaussian graphical model given hidden factors."""
