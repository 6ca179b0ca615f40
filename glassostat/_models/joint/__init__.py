"""The Gaussian graphical model of several groups at once."""
