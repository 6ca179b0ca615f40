"""One likelihood power for dependent rows, although each pair has its own design effect."""

from __future__ import annotations

import numpy as np

from ..._utils.text import format_names
from ..gaussian.state import format_bootstrap_call
from ..state import ModelState

# No pair's variance is understated by more than this, so its 95% interval covers about 89%.
_MAX_UNDERSTATEMENT = 1.5
# Of the largest factor to the mean. Beyond it, a typical pair would lose most of its information.
_MAX_FACTOR_RATIO = 4.0


def compute_dependence_factor(state: ModelState, purpose: str) -> float:
    """Return the mean factor of the pairs' variances, raised if the largest is well above it."""
    inflation = state.estimator_input.variance_inflation
    i, j = np.triu_indices(state.estimator_input.size, 1)
    factors = inflation.compute_pair_dependence_factors(i, j)
    is_excessive = factors > _MAX_FACTOR_RATIO * inflation.dependence_factor
    if is_excessive.any():
        names = state.names[np.union1d(i[is_excessive], j[is_excessive])]
        raise ValueError(
            f"{purpose} requires similar effective sample sizes for all pairs, but clusters or "
            f"autocorrelation divide the mean pair's by {inflation.dependence_factor:.1f}, and by "
            f"up to {factors.max():.1f} among these columns: {format_names(names)}. Fit them "
            f"separately, or use {format_bootstrap_call()}."
        )
    return max(inflation.dependence_factor, float(factors.max()) / _MAX_UNDERSTATEMENT)
