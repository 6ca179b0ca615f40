"""Neighbourhood selection: one lasso regression for each variable."""
