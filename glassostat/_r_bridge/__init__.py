"""Conversion of what R exchanges with Python, through reticulate or rpy2."""
