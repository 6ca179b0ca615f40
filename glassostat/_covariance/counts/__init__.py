"""The Poisson log-normal model of counts and compositions, with a free effect for each row."""
