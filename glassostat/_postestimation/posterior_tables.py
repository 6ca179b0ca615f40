"""The posterior's tables: the evidence and the interval of each pair, and the summary."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._diagnostics.method_choice import MethodChoice
from .._models.posterior.estimate import PosteriorEstimate, PosteriorState
from .._models.posterior.prior import compute_odds_factors, compute_reference_odds
from .._network.network import Network
from .._network.tables import build_pair_table
from .._reporting import MAX_EDGES_SHOWN
from .._reporting.summary import Summary
from .._utils.diagnostic import format_diagnostics
from .._utils.text import format_argument
from .facts import format_sample_sizes

EVIDENCE_CLASSES = ("present", "absent", "inconclusive")

# A decision needs a probability beyond one of these, and a Bayes factor that points the same way.
# The probability alone could be the prior's, and the factor alone ignores the number of pairs.
_MIN_PRESENT_PROBABILITY = 0.75
_MAX_ABSENT_PROBABILITY = 0.25
_MIN_BAYES_FACTOR = 3.0

_MIN_QUANTILE_DRAW_COUNT = 200  # with fewer draws of an edge, its interval uses its moments
_ENTRY_BATCH_SIZE = 2**20  # bounds the memory of the draws in dense form


def build_evidence_table(state: PosteriorState, level: float) -> pd.DataFrame:
    """Tabulate every pair, by descending absolute posterior mean."""
    estimate = state.estimate
    i, j = np.triu_indices(len(state.names), 1)
    keys = i * len(state.names) + j
    probabilities = estimate.pairs.probabilities
    odds_factors = compute_odds_factors(state.estimator_input)[i, j]
    is_free = (odds_factors > 0) & np.isfinite(odds_factors)
    prior_odds = compute_reference_odds(probabilities, odds_factors, len(state.names))
    with np.errstate(divide="ignore", invalid="ignore"):
        bayes_factors = np.where(is_free, probabilities / (1 - probabilities) / prior_odds, np.nan)
    is_present = (probabilities >= _MIN_PRESENT_PROBABILITY) & ~(bayes_factors < _MIN_BAYES_FACTOR)
    is_absent = (probabilities <= _MAX_ABSENT_PROBABILITY) & ~(
        bayes_factors > 1 / _MIN_BAYES_FACTOR
    )
    class_codes = np.select([is_present, is_absent], [0, 1], 2)
    means = estimate.network.get_weights(keys)
    lower, upper = _compute_intervals(estimate, keys, level)
    columns = {
        "partial_correlation": means,
        "lower": lower,
        "upper": upper,
        "probability": probabilities,
        "bayes_factor": bayes_factors,
        "evidence": np.array(EVIDENCE_CLASSES)[class_codes],
    }
    return build_pair_table(state.names, keys, columns, sort_by=means)


def select_present_edges(state: PosteriorState, edges: pd.DataFrame) -> Network:
    """Return the mean network of the pairs whose evidence in `edges` is "present"."""
    edges = edges[edges["evidence"] == "present"]
    sources, targets = (state.names.get_indexer(edges[end]) for end in ("source", "target"))
    network = state.network
    return network.select_edges(np.isin(network.keys, sources * network.node_count + targets))


def _compute_intervals(estimate: PosteriorEstimate, keys: np.ndarray, level: float) -> np.ndarray:
    """Return intervals, shape (2, pair_count), that hold both overall and if the edge exists.

    The central interval alone would be [0, 0] for an improbable edge, and say nothing of its size.
    """
    quantiles = np.array([[1 - level], [1 + level]]) / 2
    probabilities, means, deviations = estimate.pairs
    limits = np.clip(means + deviations * ndtri(quantiles), -1, 1)
    may_be_absent = probabilities < quantiles[1]
    limits = np.where(may_be_absent, [limits.min(0, initial=0), limits.max(0, initial=0)], limits)

    weights = estimate.draws.weights.tocsc()
    edge_counts = np.diff(weights.indptr)
    column_indices = np.flatnonzero(edge_counts >= _MIN_QUANTILE_DRAW_COUNT)
    batch_size = max(_ENTRY_BATCH_SIZE // weights.shape[0], 1)
    for start in range(0, len(column_indices), batch_size):
        batch = column_indices[start : start + batch_size]
        draws = weights[:, batch].toarray()
        overall = np.quantile(draws, quantiles[:, 0], axis=0)
        edge_draws = np.sort(np.where(draws == 0, np.inf, draws), axis=0)
        ranks = np.rint(quantiles * (edge_counts[batch] - 1)).astype(int)
        candidates = np.r_[overall, np.take_along_axis(edge_draws, ranks, axis=0)]
        pair_indices = keys.searchsorted(estimate.draws.keys[batch])
        limits[:, pair_indices] = candidates.min(axis=0), candidates.max(axis=0)
    return limits


def build_convergence_table(state: PosteriorState) -> pd.DataFrame:
    """Tabulate R-hat and the effective sample size of each monitored quantity."""
    keys, rhats, sample_sizes = state.estimate.convergence
    sources, targets = (state.names[nodes] for nodes in np.divmod(keys, len(state.names)))
    quantities = [
        "number of edges",
        *(f"strength of {name}" for name in state.names),
        *(f"{source} -- {target}" for source, target in zip(sources, targets, strict=True)),
    ]
    return pd.DataFrame({"quantity": quantities, "rhat": rhats, "ess": sample_sizes})


def _has_unmodelled_ties(state: PosteriorState) -> bool:
    return any(
        isinstance(diagnostic, MethodChoice) and diagnostic.reason in ("no_artefacts", "size")
        for diagnostic in state.diagnostics
    )


def summarize_posterior(state: PosteriorState, edges: pd.DataFrame) -> Summary:
    """Describe the model, the chains and the strongest pairs."""
    estimate = state.estimate
    class_counts = edges["evidence"].value_counts()
    facts = {
        "Observation model": estimate.model_name,
        "Variables": len(state.names),
        **format_sample_sizes(state.estimator_input),
        **{f"Pairs {name}": int(class_counts.get(name, 0)) for name in EVIDENCE_CLASSES},
        "Expected edges": round(float(estimate.pairs.probabilities.sum()), 1),
        "Draws": f"{estimate.chain_count} chains of {estimate.draw_count:,}",
        "Largest R-hat": f"{estimate.convergence.rhats.max():.3f}",
        "Smallest effective sample size": f"{estimate.convergence.sample_sizes.min():,.0f}",
    }
    notes = [
        f"A pair is present if its probability is at least {_MIN_PRESENT_PROBABILITY} and its "
        f"Bayes factor at least {_MIN_BAYES_FACTOR:g}, and absent if they are at most "
        f"{_MAX_ABSENT_PROBABILITY} and 1/{_MIN_BAYES_FACTOR:g}. The intervals are 95% credible, "
        "both overall and if the edge exists."
    ]
    if estimate.inflation > 1:
        notes.append(
            f"The likelihood has the power 1/{estimate.inflation:.2f}, to allow for weights, "
            "dependent rows or heavy tails, so the posterior is approximate."
        )
    if _has_unmodelled_ties(state):
        notes.append(
            "The columns have tied values, and the default rule kept Pearson's correlations. So "
            "this posterior describes the observed values. For the latent variables behind them, "
            f"whose edges are stronger, use {format_argument('method', 'copula')}."
        )
    notes += format_diagnostics(state.collect_diagnostics())
    return Summary("Posterior of the network", [facts, edges.head(MAX_EDGES_SHOWN), *notes])
