"""One Markov chain, and the draws that it keeps."""

from __future__ import annotations

from copy import deepcopy

import numpy as np

from ..._kernels.precision_moves import PrecisionState, run_gibbs_sweeps
from ..._kernels.spike_slab import ABSENT, SpikeSlabPrior
from ..._linalg.dense import invert_positive_definite
from ..._network.network import PartialCorrelationNetwork
from .observation_models import ObservationModel

# W is recomputed from Θ after this many sweeps, before its updates' rounding errors accumulate.
_SWEEPS_PER_INVERSION = 32


class Chain:
    """The state of a chain that starts at `theta`, with its own copy of the model and the prior.

    An iteration draws the latent values once, and then makes `sweeps_per_iteration` sweeps.

    Attributes
    ----------
    networks
        The draws that are kept.
    precision_sum, covariance_sum, draw_count
        The sums of Θ and W over all recorded draws, on the fit's scale, and the number of those.
    sweep_count
        The sweeps since the warm-up, which `state.edge_sums` covers.
    """

    def __init__(
        self,
        theta: np.ndarray,
        model: ObservationModel,
        prior: SpikeSlabPrior,
        block_pairs: np.ndarray,
        sweeps_per_iteration: int,
        seed: int,
    ) -> None:
        self.model, self.prior = deepcopy((model, prior))
        self.state = build_state(theta, prior)
        self._block_pairs = block_pairs
        self._rng = np.random.Generator(np.random.SFC64(seed))  # a third faster than the default
        self._sweeps_per_iteration = sweeps_per_iteration
        self._sweeps_since_inversion = 0
        self._keys = np.flatnonzero(np.triu(prior.odds_factors))
        self.discard_draws()

    def discard_draws(self) -> None:
        """End the warm-up."""
        self.networks: list[PartialCorrelationNetwork] = []
        self.precision_sum = np.zeros(self.state.theta.shape)
        self.covariance_sum = np.zeros(self.state.theta.shape)
        self.draw_count = 0
        self.sweep_count = 0
        self.state.edge_sums[...] = 0

    def run_iteration(self) -> None:
        """Update the latent values, Θ and the prior."""
        state = self.state
        if self._sweeps_since_inversion >= _SWEEPS_PER_INVERSION:
            state.covariance[...] = invert_positive_definite(state.theta)
            self._sweeps_since_inversion = 0
        likelihood = self.model.draw_likelihood(state, self._rng)
        sweep_count = self._sweeps_per_iteration
        run_gibbs_sweeps(state, self.prior, likelihood, self._block_pairs, sweep_count, self._rng)
        self._sweeps_since_inversion += sweep_count
        self.sweep_count += sweep_count

    def record_draw(self) -> None:
        """Keep the current Θ."""
        theta = self.state.theta
        p = len(theta)
        keys = self._keys[theta.take(self._keys) != 0]
        roots = np.sqrt(theta.diagonal())
        weights = -theta.take(keys) / (roots[keys // p] * roots[keys % p])
        self.networks.append(PartialCorrelationNetwork(p, keys, weights))
        scales = self.model.compute_scales(self.state.covariance)
        scale_products = np.outer(scales, scales)
        self.precision_sum += theta * scale_products
        self.covariance_sum += self.state.covariance / scale_products
        self.draw_count += 1


def build_state(theta: np.ndarray, prior: SpikeSlabPrior) -> PrecisionState:
    """Return the state at a copy of `theta`, in which each edge has the slab nearest to it."""
    p = len(theta)
    roots = np.sqrt(theta.diagonal())
    rows, columns = np.nonzero(
        (theta != 0) & (prior.odds_factors > 0) | np.isinf(prior.odds_factors)
    )
    weights = -theta[rows, columns] / (roots[rows] * roots[columns])
    distances = (weights[:, None] - prior.slab_means) ** 2 / prior.slab_variances
    labels = np.full((p, p), ABSENT, np.int64)
    labels[rows, columns] = distances.argmin(axis=1)
    theta = np.array(theta, order="C")
    return PrecisionState(theta, invert_positive_definite(theta), labels, np.zeros((p, p, 4)))
