"""The claims about the networks within and between the subjects of a panel."""

import math
from functools import partial

import numpy as np

import glassostat as gs
from scenarios.panels import draw_lag_matrix, draw_panel
from validation.claim import Claim, Limit

_MAX_VARIABLE_COUNT = 15  # diaries have few items, and 30 subjects can support no more
_MAX_ROW_COUNT = 6000
_EDGE_TOL = 1e-9


def is_small_graph(scenario):
    """Return whether the scenario's population could be that of a diary's items."""
    return 3 <= scenario.p <= _MAX_VARIABLE_COUNT


def count_edges(fit, covariance):
    """Return the numbers of the fit's false and true edges, and of the population's edges."""
    is_edge = np.abs(_compute_partial_correlations(covariance)) > _EDGE_TOL
    is_found = fit.precision.to_numpy()[np.triu_indices(len(covariance), 1)] != 0
    return np.sum(is_found & ~is_edge), np.sum(is_found & is_edge), is_edge.sum()


def _compute_partial_correlations(covariance):
    precision = np.linalg.inv(covariance)
    scale = np.sqrt(precision.diagonal())
    return (-precision / np.outer(scale, scale))[np.triu_indices(len(scale), 1)]


def _draw_panel_study(scenario, rng, between):
    """Return a panel's rows and its options. Its within covariance is the population's.

    The scenario sets the design: 10 to 200 rows a subject, equal or not, their autocorrelation, the
    scale of `between`, missing values, weights and a covariate.
    """
    design_rng = np.random.default_rng(scenario.population_seed)
    row_count = round(math.exp(design_rng.uniform(math.log(10), math.log(200))))
    subject_count = design_rng.integers(30, min(_MAX_ROW_COUNT // row_count, 300) + 1)
    sizes = np.full(subject_count, row_count)
    if design_rng.random() < 0.5:
        sizes = rng.integers(row_count // 3, row_count * 3 // 2, subject_count)
    within = scenario.population.covariance
    lag_matrix = draw_lag_matrix(within, design_rng.choice([0, 0.3, 0.6]), design_rng)
    between_variance = design_rng.choice([0.25, 0.5, 1, 2])
    values, subjects = draw_panel(within, between_variance * between, sizes, rng, lag_matrix)
    options = {"clusters": subjects, "method": "pearson"}
    if design_rng.random() < 0.25:
        options["covariates"] = rng.standard_normal(len(values))
        values += options["covariates"][:, None]
    if design_rng.random() < 0.25:
        options["weights"] = rng.lognormal(0, 0.5, subject_count)[subjects]
    if design_rng.random() < 0.25:
        values[rng.random(values.shape) < 0.15] = np.nan
    return values, options


def _permute_variables(scenario):
    """Return the population's covariance in another order of the variables: another graph."""
    order = np.random.default_rng(scenario.population_seed).permutation(scenario.p)
    return scenario.population.covariance[np.ix_(order, order)]


def _run_level_replicate(level, scenario, rng):
    between = _permute_variables(scenario)
    values, options = _draw_panel_study(scenario, rng, between)
    covariance = between if level == "between" else scenario.population.covariance
    fit = gs.GraphicalModel(values, cluster_level=level, **options).fit()
    table = fit.inference().sort_values(["source", "target"])
    truth = _compute_partial_correlations(covariance)
    is_covered = (table["partial_lower"] <= truth) & (truth <= table["partial_upper"])
    is_edge = np.abs(truth) > _EDGE_TOL
    false_count, true_count, edge_count = count_edges(fit, covariance)
    return {
        "coverage": is_covered.mean(),
        "coverage of edges": is_covered[is_edge].mean(),
        "false fraction": false_count / max(false_count + true_count, 1),
        "power": true_count / edge_count if edge_count else math.nan,
    }


def _run_null_replicate(scenario, rng):
    """Subjects' means are uncorrelated, or in half of the scenarios all equal."""
    between = np.eye(scenario.p) * (scenario.population_seed % 2)
    values, options = _draw_panel_study(scenario, rng, between)
    fit = gs.GraphicalModel(values, cluster_level="between", **options).fit()
    return {"false edges": fit.n_edges}


def _build_level_claim(level, min_power):
    return Claim(
        name=f"{level}_level",
        statement=f"the {level}-cluster graph and its 95% intervals are those of that level alone",
        limits=(
            Limit("coverage", mean=(0.92, 1), each=(0.88, 1), is_higher_better=True),
            Limit("coverage of edges", mean=(0.92, 1), is_higher_better=True),
            Limit("false fraction", mean=(0, 0.08)),
            Limit("power", mean=(min_power, 1), is_higher_better=True),
        ),
        run_replicate=partial(_run_level_replicate, level),
        cost=lambda scenario: 200 + 15 * scenario.p,
        is_applicable=is_small_graph,
        min_replicate_count=2,
    )


CLAIMS = [
    _build_level_claim("within", min_power=0.9),
    _build_level_claim("between", min_power=0.45),
    Claim(
        name="between_null",
        statement="the within-cluster network makes no edge between clusters",
        limits=(Limit("false edges", mean=(0, 0.3), each=(0, 1)),),
        run_replicate=_run_null_replicate,
        cost=lambda scenario: 40,
        is_applicable=is_small_graph,
        min_replicate_count=2,
    ),
]
