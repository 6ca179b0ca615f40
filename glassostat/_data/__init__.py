"""Turn what callers pass into arrays, or into an error that names the cause."""
