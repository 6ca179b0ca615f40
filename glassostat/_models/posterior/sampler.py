"""Run several chains until they converge, and pool them.

The length of a run depends on a model of its cost, never on a clock, so a seed fixes the result.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..._utils.errors import EstimationError, TooLargeError
from ..._utils.memory import require_memory
from ..._utils.parallel import create_progress_bar, draw_task_seeds
from ..._utils.threads import get_thread_count, run_in_threads, use_one_blas_thread
from ..._utils.validation import require_count
from ..gaussian.state import FitState
from .chain import Chain
from .estimate import CONVERGENCE_LIMITS, ConvergenceLimits, PosteriorEstimate
from .model_choice import PURPOSE, build_observation_model
from .observation_models import ObservationModel
from .pooling import pool_chains
from .prior import build_prior, compute_odds_factors

_MAX_VARIABLE_COUNT = 1000  # a sweep costs p³, and at this size the shortest run takes 20 minutes
_MAX_LATENT_CELL_COUNT = 10**7  # the same time, for drawing the latent values
_MIN_DRAW_COUNT = 8  # R-hat needs four in each half of a chain

_INITIAL_DRAW_COUNT = 500  # in each chain
_ADDED_DRAW_COUNT = 250  # in each chain, between two checks of convergence
_MAX_KEPT_DRAW_COUNT = 1000  # in each chain; a longer run is thinned
_WARMUP_ITERATION_COUNT = 250  # the chains start at an estimate, so this mostly learns the prior
# Costly iterations of several sweeps divide the warm-up and the intervals between the checks by one
# of these, so that the diagnostics set the length of the run, and not its minimum.
_LENGTH_DIVISORS = (2, 5)

# A run continues until it meets these targets. Once a chain has cost `_TARGET_NANOSECONDS`,
# the limits of convergence suffice, and after the maximal cost or length it stops.
_TARGET_LIMITS = ConvergenceLimits(1.01, 400)
_NO_LIMITS = ConvergenceLimits(math.inf, 0)
_TARGET_NANOSECONDS = 3e9
_MAX_NANOSECONDS = 6e10
_MAX_ITERATION_COUNT = 32_000

# Approximate costs, in nanoseconds.
_ITERATION_COST = 2e5
_PAIR_COST = 140
_MATRIX_ENTRY_COST = 0.2
_CELL_COST = 10
_SLICE_NANOSECONDS = 2e8  # bounds the delay before Ctrl-C takes effect
_MAX_SWEEPS_PER_ITERATION = 16

_MIN_BLOCK_CORRELATION = 0.5  # above it, updates of single columns move a pair slowly

# Peak memory of one chain, and of a kept edge.
_BYTES_PER_PAIR = 100
_BYTES_PER_CELL = 80
_BYTES_PER_DRAWN_EDGE = 64
_BYTES_PER_DRAW = 1000


class _Schedule(NamedTuple):
    """The sweeps in an iteration, its approximate cost, and the threads that run the chains."""

    sweep_count: int
    nanoseconds: float
    thread_count: int

    @classmethod
    def from_model(cls, model: ObservationModel, p: int) -> _Schedule:
        """Spend about as long on the sweeps as on the rest of an iteration."""
        sweep_cost = p * p * (_PAIR_COST + _MATRIX_ENTRY_COST * p)
        other_cost = _ITERATION_COST + _CELL_COST * model.cell_count
        other_cost += model.latent_cell_cost * model.latent_cell_count
        sweep_count = min(math.ceil(other_cost / sweep_cost), _MAX_SWEEPS_PER_ITERATION)
        return cls(sweep_count, other_cost + sweep_count * sweep_cost, get_thread_count())

    def choose_length_divisor(self) -> int:
        """Return the largest that leaves as many sweeps as iterations, and the target cost."""
        nanoseconds = (_WARMUP_ITERATION_COUNT + _INITIAL_DRAW_COUNT) * self.nanoseconds
        limit = min(self.sweep_count, nanoseconds / _TARGET_NANOSECONDS)
        return max((divisor for divisor in _LENGTH_DIVISORS if divisor <= limit), default=1)


def sample_posterior(
    state: FitState, n_draws: int | None, n_chains: int, seed: Any
) -> PosteriorEstimate:
    """Sample a fit's posterior, for `n_draws` in each chain or until convergence."""
    n_chains = require_count("n_chains", n_chains)
    if n_draws is not None:
        n_draws = require_count("n_draws", n_draws, at_least=_MIN_DRAW_COUNT)
    state.require_no_factors(PURPOSE)
    _require_variable_count(state.estimator_input.size)
    model = build_observation_model(state)
    _require_capacity(state, model, n_chains, n_draws or _MAX_KEPT_DRAW_COUNT)
    schedule = _Schedule.from_model(model, state.estimator_input.size)
    with use_one_blas_thread():  # a product's rounding depends on the number of threads
        try:
            chains = _start_chains(state, model, schedule, draw_task_seeds(seed, n_chains))
            return _run_chains(state, chains, schedule, n_draws)
        except np.linalg.LinAlgError as error:
            raise EstimationError(
                f"{PURPOSE} failed, because a draw of the precision matrix was numerically "
                "singular. Drop columns that are linear combinations of others."
            ) from error


def _require_variable_count(p: int) -> None:
    if p < 2:
        raise ValueError(f"{PURPOSE} requires at least two variables.")
    if p > _MAX_VARIABLE_COUNT:
        raise TooLargeError(
            f"{PURPOSE} takes at most {_MAX_VARIABLE_COUNT:,} variables; got {p:,}. The default "
            "fit's edges have a probability at any size."
        )


def _require_capacity(
    state: FitState, model: ObservationModel, chain_count: int, draw_count: int
) -> None:
    if model.cell_count > _MAX_LATENT_CELL_COUNT:
        raise TooLargeError(
            f"{PURPOSE} takes at most {_MAX_LATENT_CELL_COUNT:,} values if any are latent "
            f"(missing, tied, counts or heavy-tailed); got {model.cell_count:,}. Use fewer rows or "
            "columns."
        )
    p = state.estimator_input.size
    draw_bytes = _BYTES_PER_DRAW + _BYTES_PER_DRAWN_EDGE * (2 * state.network.edge_count + p)
    chain_bytes = _BYTES_PER_PAIR * p * p + _BYTES_PER_CELL * model.cell_count
    require_memory(
        chain_count * (chain_bytes + draw_count * draw_bytes),
        f"{PURPOSE} with {chain_count:,} chains of {draw_count:,} draws",
        "Reduce n_draws or n_chains.",
    )


def _start_chains(
    state: FitState, model: ObservationModel, schedule: _Schedule, seeds: list[int]
) -> list[Chain]:
    """Start alternately at the fit and at its lasso, so that R-hat can detect a stuck chain."""
    prior = build_prior(compute_odds_factors(state.estimator_input), model)
    starts = [
        model.convert_start(estimate.solution.precision.to_dense())
        for estimate in (state.estimate, state.estimate.start)
    ]
    correlations = state.estimator_input.covariance.correlation.to_dense()
    is_block = (np.abs(correlations) > _MIN_BLOCK_CORRELATION) & (prior.odds_factors > 0)
    block_pairs = np.ascontiguousarray(np.argwhere(np.triu(is_block)))
    return [
        Chain(starts[index % 2], model, prior, block_pairs, schedule.sweep_count, seed)
        for index, seed in enumerate(seeds)
    ]


def _run_chains(
    state: FitState, chains: list[Chain], schedule: _Schedule, n_draws: int | None
) -> PosteriorEstimate:
    divisor = schedule.choose_length_divisor()
    draw_count = n_draws or _INITIAL_DRAW_COUNT // divisor
    warmup_count = max(_WARMUP_ITERATION_COUNT // divisor, draw_count // 4)
    thinning = 1
    with create_progress_bar("Sampling", warmup_count + draw_count) as bar:
        _advance_chains(chains, schedule, warmup_count, warmup_count, bar)
        for chain in chains:
            chain.discard_draws()
        _advance_chains(chains, schedule, draw_count, thinning, bar)
        while True:
            kept_count = len(chains[0].networks)
            limits = _NO_LIMITS if n_draws else _choose_limits(kept_count * thinning, schedule)
            estimate = pool_chains(state, chains, thinning, limits)
            if estimate is not None:
                return estimate
            if kept_count >= _MAX_KEPT_DRAW_COUNT:
                thinning *= 2
                for chain in chains:
                    del chain.networks[::2]
            added_count = _ADDED_DRAW_COUNT // divisor * thinning
            bar.total += added_count
            _advance_chains(chains, schedule, added_count, thinning, bar)


def _choose_limits(iteration_count: int, schedule: _Schedule) -> ConvergenceLimits:
    """Return the limits within which a run of `iteration_count` iterations stops."""
    nanoseconds = iteration_count * schedule.nanoseconds
    if nanoseconds > _MAX_NANOSECONDS or iteration_count >= _MAX_ITERATION_COUNT:
        return _NO_LIMITS
    return CONVERGENCE_LIMITS if nanoseconds > _TARGET_NANOSECONDS else _TARGET_LIMITS


def _advance_chains(
    chains: list[Chain], schedule: _Schedule, iteration_count: int, thinning: int, bar: Any
) -> None:
    """Run every chain for `iteration_count` iterations, and keep one draw in `thinning`."""
    slice_length = math.ceil(_SLICE_NANOSECONDS / schedule.nanoseconds)
    for first in range(0, iteration_count, slice_length):
        iterations = range(first, min(first + slice_length, iteration_count))

        def run_slice(start: int, stop: int, iterations: range = iterations) -> None:
            for chain in chains[start:stop]:
                for iteration in iterations:
                    chain.run_iteration()
                    if (iteration + 1) % thinning == 0:
                        chain.record_draw()

        cost = len(iterations) * schedule.nanoseconds
        run_in_threads(run_slice, len(chains), cost, schedule.thread_count)
        bar.update(len(iterations))
