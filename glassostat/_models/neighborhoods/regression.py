"""The lasso regression of each variable on all the others."""

import numpy as np

from ..._kernels.nodewise import regress_node
from ..._linalg.dense import is_semidefinite
from ..._solvers.ascent import compute_padded_size
from ..._solvers.native import build_no_solution_error
from ..._solvers.problem import Problem
from ..._solvers.working_sets import WorkingSets
from ..._utils.memory import require_memory


def compute_nodewise_coefficients(
    problem: Problem, penalty: float, *, scaled: bool = False
) -> np.ndarray:
    """Return a (p, p) matrix whose row j has variable j's standardised coefficients.

    If `scaled`, each regression is the scaled lasso, which also estimates its noise level.
    """
    p = problem.size
    require_memory(48 * p * p, f"Regressing {p:,} variables on one another", "Use fewer columns.")
    block = problem.build_block(np.arange(p), penalty)
    if not is_semidefinite(block.covariance):
        raise build_no_solution_error(block)
    padding = compute_padded_size(p) - p
    correlation = np.pad(block.covariance, (0, padding))
    penalties = np.pad(block.penalties, ((0, 0), (0, padding)))
    working_sets = WorkingSets.create_empty(p, np.float64)
    coefficients = np.zeros((p, p))
    for j in range(p):
        row = j % len(penalties)  # uniform penalties have one row, which stands for all
        while not regress_node(correlation, penalties[row : row + 1], *working_sets, j, scaled):
            working_sets = working_sets.expand_capacity()
        size = working_sets.sizes[j]
        coefficients[j, working_sets.neighbors[j, :size]] = working_sets.coefs[j, :size]
    return coefficients
