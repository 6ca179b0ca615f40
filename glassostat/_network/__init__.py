"""Weighted graphs, whatever model they come from: tables, centralities, communities and layouts."""
