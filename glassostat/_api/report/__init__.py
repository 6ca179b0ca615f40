"""Assemble the HTML report of a fit, from its public tables and its summary."""
