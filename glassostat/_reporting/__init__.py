"""Summaries and figures, built from plain tables and networks."""

MAX_EDGES_SHOWN = 15
"""The number of edges that a summary lists."""

MAX_TEMPORAL_EDGES_SHOWN = 10
"""The same for each of the three networks of a temporal fit."""
