"""Matrix types and factorisations that the solvers, the data and the figures share."""
