"""Pool the draws and the sums of several chains."""

from __future__ import annotations

import numpy as np

from ..._linalg.dense import compute_logdet
from ..._linalg.guarded import solve_linear_system
from ..._linalg.precision import Precision
from ..._network.draws import Draws
from ..._solvers.records import Solution
from ..gaussian.state import FitState
from .chain import Chain
from .convergence import assess_convergence
from .estimate import ConvergenceLimits, PairSummaries, PosteriorEstimate

_MAX_NEWTON_STEPS = 50  # under ten are usual
_NEWTON_TOL = 1e-4  # on the Newton decrement, whose square bounds the excess loss


def pool_chains(
    state: FitState, chains: list[Chain], thinning: int, limits: ConvergenceLimits
) -> PosteriorEstimate | None:
    """Return the estimate from the draws so far, or None if they miss the `limits`.

    One draw in `thinning` was kept.
    """
    model = chains[0].model
    networks = [network for chain in chains for network in chain.networks]
    draws = Draws.from_networks(networks, np.empty(0, int), "n_draws")
    convergence = assess_convergence(draws, state.estimator_input.size, len(chains), limits)
    if convergence is None:
        return None
    theta = _average_precision(chains)
    correlations = state.estimator_input.covariance.correlation.to_dense()
    solution = Solution(
        precision=Precision.from_dense(theta),
        logdet=compute_logdet(theta),
        trace=float(np.sum(correlations * theta)),
        penalty_term=0.0,
        duality_gap=0.0,
        n_iter=chains[0].sweep_count,
    )
    return PosteriorEstimate(
        estimator=state.estimate.estimator,
        solution=solution,
        fitted=state.estimate,
        draws=draws,
        pairs=_summarize_pairs(chains),
        convergence=convergence,
        chain_count=len(chains),
        thinning=thinning,
        model_name=model.name,
        inflation=model.inflation,
    )


def _average_precision(chains: list[Chain]) -> np.ndarray:
    """Return the mean of Θ, with the variables rescaled to minimise its expected loss on new rows.

    The mean alone understates their residual variances, since it ignores its own error. The
    Kullback–Leibler loss of scales d is dᵀ(Θ ∘ W)d / 2 − Σ log d, for the means of Θ and W. It is
    self-concordant, so the damped Newton steps keep d positive.
    """
    theta = np.mean([chain.precision_sum / chain.draw_count for chain in chains], axis=0)
    covariance = np.mean([chain.covariance_sum / chain.draw_count for chain in chains], axis=0)
    products = theta * covariance
    scales = np.full(len(theta), np.sqrt(len(theta) / products.sum()))
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = products @ scales - 1 / scales
        step = solve_linear_system(products + np.diag(scales**-2), gradient)
        decrement = np.sqrt(abs(gradient @ step))
        scales -= step / (1 + decrement)
        if decrement < _NEWTON_TOL:
            break
    return theta * np.outer(scales, scales)


def _summarize_pairs(chains: list[Chain]) -> PairSummaries:
    """Average the sums of both of a pair's columns, over all chains."""
    i, j = np.triu_indices(len(chains[0].state.theta), 1)
    sums = np.sum([chain.state.edge_sums for chain in chains], axis=0)
    visit_count = sum(chain.sweep_count for chain in chains)
    weights, corrections, means, mean_squares = (sums[i, j] + sums[j, i]).T
    means, mean_squares = np.array([means, mean_squares]) / np.where(weights > 0, weights, 1)
    deviations = np.sqrt(np.maximum(mean_squares - means**2, 0))
    probabilities = (weights + corrections) / visit_count
    # The corrections' noise can exceed a probability that is within a few visits of 0 or 1.
    is_valid = (probabilities > 0) & (probabilities < 1)
    probabilities = np.where(is_valid, probabilities, np.minimum(weights / visit_count, 1))
    return PairSummaries(probabilities, means, deviations)
