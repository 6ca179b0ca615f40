"""Functions of a finished fit: intervals, bounds, tests, prediction and verification."""
