"""Estimators and their estimates, with one directory for each model."""
