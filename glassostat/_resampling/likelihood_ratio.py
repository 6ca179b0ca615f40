"""The likelihood-ratio test of a graph within a larger one, with a simulated Bartlett factor."""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from .._linalg.precision import Precision
from .._models.estimator_input import EstimatorInput
from .._models.gaussian.estimates import RefittedEstimate
from .._models.gaussian.refit import Refit, refit_or_raise
from .._models.gaussian.state import FitState
from .._models.method_choice.choice import choose_method
from .._models.method_choice.warning_times import select_deferred_diagnostics
from .._models.state import ModelState
from .._postestimation.likelihood import compute_log_likelihood
from .._solvers.records import SolverOptions
from .._utils.diagnostic import emit_diagnostics
from .._utils.errors import EstimationError, NoSolutionError
from .._utils.parallel import draw_task_seeds
from .._utils.replicates import ReplicateRunner
from .._utils.validation import require_count
from .null_samples import NullSampler, build_null_sampler

_PURPOSE = "The likelihood-ratio test"

# The Bartlett factor has a relative error of √(2 / (df · n_resamples)). By default that is 3%,
# within these limits on the number of samples.
_TOTAL_SIMULATED_DF = 2000
_MIN_DEFAULT_RESAMPLES = 40
_MAX_DEFAULT_RESAMPLES = 1000
_MIN_RESAMPLES = 10  # fewer cannot estimate the statistic's variance
# Where more samples have no estimate, the mean of the others depends on a few nearly singular ones.
_MAX_FAILED_FRACTION = 0.1


def compute_likelihood_ratios(
    states: list[FitState], n_resamples: int | None, seed: int | None, n_jobs: int | None
) -> pd.DataFrame:
    """Refit each graph, and test it against the next smaller one."""
    if len(states) < 2:
        raise ValueError("Give two or more fits, whose graphs are nested.")
    if n_resamples is not None:
        n_resamples = require_count("n_resamples", n_resamples, at_least=_MIN_RESAMPLES)
    states = _apply_chosen_method(states)
    refits = sorted(map(_refit_state, states), key=lambda state: state.precision.n_edges)
    for smaller, larger in pairwise(refits):
        _require_nested(smaller, larger)
    table = pd.DataFrame({"n_edges": [state.precision.n_edges for state in refits]})
    table["llf"] = [compute_log_likelihood(state) for state in refits]
    table["df"] = table["n_edges"].diff()
    rng = np.random.default_rng(seed)
    tests = [_test_graph(*pair, n_resamples, rng, n_jobs) for pair in pairwise(refits)]
    table[["statistic", "pvalue"]] = [(math.nan, math.nan), *tests]
    return table


def _apply_chosen_method(states: list[FitState]) -> list[FitState]:
    """Give the default rule's method to the fits of its table that named no method."""
    chosen = _find_chosen_method(states)
    if chosen is None or not (chosen.table and chosen.estimator_input.observations):
        return states
    chosen_input = chosen.estimator_input
    shared_states = []
    for state in states:
        options = state.estimator_input.options
        is_same_table = state.table and np.array_equal(
            state.table.values, chosen.table.values, equal_nan=True
        )
        if options.chooses_method and is_same_table and _has_same_design(state, chosen):
            options = chosen_input.options._replace(penalty_weights=options.penalty_weights)
            shared = EstimatorInput(chosen_input.covariance, options, chosen_input.observations)
            state = replace(state, estimator_input=shared)
        shared_states.append(state)
    return shared_states


def _find_chosen_method(states: list[FitState]) -> ModelState | None:
    """Return a state with the default rule's method, or None if the caller named a method.

    Under Pearson's method, which numeric penalties use, ratings would reject their true graph.
    """
    for state in states:
        if state.has_chosen_method:
            return state
    inputs = [state.estimator_input for state in states]
    if not all(each.options.chooses_method and each.observations for each in inputs):
        return None
    (chosen,) = choose_method([states[0]])
    if chosen.estimator_input is inputs[0]:
        return None
    emit_diagnostics(select_deferred_diagnostics(chosen))
    return chosen


def _has_same_design(first: ModelState, second: ModelState) -> bool:
    """Return whether the fits have the same covariates, weights and clusters."""
    arrays = []
    for state in (first, second):
        assert state.table
        design = state.estimator_input.require_observations(_PURPOSE).design
        regressors = state.table.coding.build_regressors(state.table.covariates)
        arrays.append([regressors, design.weights, design.clusters])
    return all(np.array_equal(one, other) for one, other in zip(*arrays, strict=True))


def _refit_state(state: FitState) -> FitState:
    state.require_no_factors(_PURPOSE)
    state.estimator_input.options.require_pooled(_PURPOSE, "Test single pairs with inference().")
    estimate = Refit(state.estimate.estimator).refit_estimate(state.estimate, state.estimator_input)
    if isinstance(estimate, RefittedEstimate) and estimate.ridge:
        raise NoSolutionError(
            f"{_PURPOSE} needs each graph's maximum likelihood, and that of the graph with "
            f"{state.precision.n_edges:,} edges is unbounded: the correlation matrix is singular, "
            "from too few rows, collinear columns or the repair of an indefinite estimate. Compare "
            "sparser graphs, or use fewer columns."
        )
    return replace(state, estimate=estimate)


def _require_nested(smaller: FitState, larger: FitState) -> None:
    first = smaller.estimator_input.covariance
    second = larger.estimator_input.covariance
    has_same_data = (
        smaller.names.equals(larger.names)
        and first.nobs == second.nobs
        and np.allclose(first.scale, second.scale, atol=0)
        and np.isclose(
            first.correlation.compute_trace(larger.precision),
            second.correlation.compute_trace(larger.precision),
        )
    )
    if not has_same_data:
        raise ValueError("The fits must be of the same rows, variables and method.")
    missing_count = len(np.setdiff1d(smaller.network.keys, larger.network.keys))
    if missing_count:
        raise ValueError(
            f"The graphs are not nested: the larger lacks {missing_count} of the other's edges."
        )


def _test_graph(
    smaller: FitState,
    larger: FitState,
    n_resamples: int | None,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> tuple[float, float]:
    """Return the statistic, scaled to a null mean of df, and its p-value."""
    df = larger.precision.n_edges - smaller.precision.n_edges
    if not df:
        return 0.0, math.nan
    if n_resamples is None:
        n_resamples = _TOTAL_SIMULATED_DF // df
        n_resamples = min(max(n_resamples, _MIN_DEFAULT_RESAMPLES), _MAX_DEFAULT_RESAMPLES)
    seeds = draw_task_seeds(rng, n_resamples)
    sampler = build_null_sampler(smaller.estimator_input, smaller.precision, _PURPOSE, rng)
    simulate = partial(_simulate_loss_difference, sampler, smaller.precision, larger.precision)
    runner = ReplicateRunner(simulate, seeds, n_jobs, "Likelihood ratio")
    null_differences = []
    for null_difference in runner.iter_results():
        if null_difference is not None:
            null_differences.append(null_difference)
        elif sum(runner.failures.values()) > _MAX_FAILED_FRACTION * n_resamples:
            raise EstimationError(
                f"{_PURPOSE} has too few rows for a graph of {larger.precision.n_edges:,} edges: "
                f"over {_MAX_FAILED_FRACTION:.0%} of the samples simulated under the smaller graph "
                "have no maximum-likelihood estimate. Compare sparser graphs, or use fewer columns."
            )

    mean = np.mean(null_differences)
    ratio = max(smaller.estimate.solution.loss - larger.estimate.solution.loss, 0) / mean
    # Satterthwaite's degrees of freedom. Those of a quadratic form of rank df are at most df.
    effective_df = min(2 * mean**2 / np.var(null_differences, ddof=1), df)
    return df * ratio, fdtrc(effective_df, len(null_differences) * effective_df, ratio)


def _simulate_loss_difference(
    sampler: NullSampler, smaller: Precision, larger: Precision, seed: int
) -> float:
    """Return the difference between the graphs' deviances per row, in one sample."""
    estimator_input = sampler.draw_input(np.random.default_rng(seed))
    larger_loss = refit_or_raise(estimator_input, larger, SolverOptions(), ridge=0).loss
    return refit_or_raise(estimator_input, smaller, SolverOptions(), ridge=0).loss - larger_loss
