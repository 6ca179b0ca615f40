"""The public models and results: labels, argument validation and delegation."""
