"""The covariance within clusters, and that between them."""
