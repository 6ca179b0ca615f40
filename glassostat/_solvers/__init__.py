"""Solvers of the penalised problem. They take and return arrays, on the correlation scale."""
