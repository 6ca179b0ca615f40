"""Figures. Each function takes an Axes, or creates one, and returns it."""
