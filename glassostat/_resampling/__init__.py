"""Analyses that repeat an estimator on resampled, permuted or simulated observations."""
