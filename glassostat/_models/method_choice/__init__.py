"""How `method="auto"` chooses a covariance method for the default rule."""
