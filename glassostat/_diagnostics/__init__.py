"""Diagnostics of the data and of their covariance estimate."""
