"""The invariants of stored records, on which kernels and later calls rely.

A record that holds arrays needs a rule here. When a rule runs, the record's fields have their
annotated types, and the records in them are valid.
"""

from __future__ import annotations

import math
import sys
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .._covariance.count_transform import CountTransform
from .._covariance.estimate import CovarianceEstimate, PairwiseSampleSize
from .._covariance.knots import Knots
from .._covariance.levels.layout import ClusterLevel
from .._covariance.margins import Margins
from .._covariance.methods import Polychoric
from .._covariance.options import ModelOptions
from .._covariance.pearson import Tails
from .._covariance.transforms import NormalScoreTransform
from .._data.covariates import CovariateCoding
from .._data.design import SamplingDesign
from .._data.table import InputTable
from .._linalg.correlation import DenseCorrelation, FactoredCorrelation
from .._linalg.precision import Precision
from .._models.gaussian.default_rule.rule import SearchedRefit
from .._models.gaussian.estimates import Lasso, PrecisionEstimate, RefittedEstimate, RuleScores
from .._models.gaussian.rules.cross_validation import CV
from .._models.gaussian.rules.stars import StARS
from .._models.joint.estimators import JointCV, JointEstimate, JointLasso
from .._models.joint.program import JointProgramSettings
from .._models.joint.shrinkage import SHRINKAGE_TARGETS
from .._models.latent_factors.estimators import FactorLasso, FactorSearch
from .._models.neighborhoods.estimator import NeighborhoodEstimate, NeighborhoodSelection
from .._models.posterior.estimate import Convergence, PairSummaries, PosteriorEstimate
from .._network.draws import Draws
from .._network.network import Network
from .._resampling.bootstrap import Bootstrap
from .._solvers.driver import SOLVERS
from .._solvers.joint import COUPLINGS
from .._solvers.records import Solution, SolverOptions
from .._utils.diagnostic import Diagnostic
from .._utils.validation import require_choice, require_count, require_number
from .checks import (
    require,
    require_array,
    require_ascending_indices,
    require_edge_keys,
    require_finite,
    require_indices,
    require_integer,
    require_positive,
    require_probabilities,
    require_sparse,
    require_symmetric,
)
from .records import StoredJoint, StoredResult

_ROUNDING_TOL = 1e-6  # on the correlation scale
_MAX_TASK_COUNT = 10**6  # folds, subsamples or jobs; a rule with more would not have finished
_MAX_INT64 = 2**63 - 1


class Dimensions(NamedTuple):
    """The numbers of variables `p`, of stored rows `n`, and of regressors `q`."""

    p: int
    n: int = 0
    q: int = 0

    @classmethod
    def from_root(cls, root: Any) -> Dimensions:
        """Take them from the `names` and any `table` of a result."""
        table = getattr(root, "table", None)
        if table is None:
            return cls(len(root.names))
        intercept_count = int(table.coding.intercept)
        term_widths = [
            max(len(term) - intercept_count, 0) if isinstance(term, pd.Index) else 1
            for term in table.coding.terms
        ]
        return cls(len(root.names), len(table.values), intercept_count + sum(term_widths))


@singledispatch
def validate_invariants(record: Any, dimensions: Dimensions) -> None:
    """Raise ValueError if the rule for the record's class, or its nearest parent's, fails."""


# Results


@validate_invariants.register
def _validate_result(result: StoredResult, dimensions: Dimensions) -> None:
    require(dimensions.p and result.names.is_unique, "names must be unique, and not empty")
    require(Dimensions.from_root(result) == dimensions, "groups must have equal dimensions")
    if result.leading_eigenvalues is not None:
        require_finite("leading_eigenvalues", result.leading_eigenvalues, (None,))
    require(result.row_count is None or result.row_count > 0, "row_count must be positive")
    if result.table is None:
        require(not (result.design or result.margins), "design and margins require a table")
        return
    require(result.table.names.equals(result.names), "the table must have the result's names")
    require(bool(result.design) != bool(result.margins), "a table requires design or margins")
    if result.design and result.options.cluster_level:
        require(result.design.clusters is not None, "a cluster level requires clusters")
    covariance = result.covariance
    require(covariance.nobs is not None, "a table requires nobs")
    require(covariance.coefficients is not None, "a table requires coefficients")


@validate_invariants.register
def _validate_joint_result(joint: StoredJoint, dimensions: Dimensions) -> None:
    require(len(set(joint.labels)) == len(joint.labels), "labels must be unique")
    require(len(joint.labels) == len(joint.fits) >= 2, "each of two or more groups needs a label")
    first_fit = joint.fits[0]
    for fit in joint.fits:
        require(isinstance(fit.estimate, PrecisionEstimate), "each group needs a precision matrix")
        require(fit.table and fit.names.equals(first_fit.names), "groups must share their table")
        require(bool(fit.design) == bool(first_fit.design), "all groups or none must have rows")
    row_count = sum(len(fit.design.row_indices) for fit in joint.fits if fit.design)
    require(row_count <= dimensions.n, "groups must not share rows")


@validate_invariants.register
def _validate_bootstrap(bootstrap: Bootstrap, dimensions: Dimensions) -> None:
    p = dimensions.p
    draws = bootstrap.weight_draws
    network = bootstrap.network
    fitted_count = bootstrap.n_resamples - bootstrap.n_failed
    require(bootstrap.names.is_unique, "names must be unique")
    require_array("seeds", bootstrap.seeds, (bootstrap.n_resamples,), np.int64)
    require(min(bootstrap.failures.values(), default=1) > 0, "failures must be positive")
    require(draws.weights.shape[0] == fitted_count > 0, "each fitted resample needs a row of draws")
    require_edge_keys("the draws' keys", draws.keys, p, directed=network.directed)
    require(np.isin(network.keys, draws.keys).all(), "the draws must include the network's keys")
    require_indices("constant", bootstrap.constant.to_numpy(), None, len(bootstrap.seeds) + 1)
    if bootstrap.given_communities is not None:
        require_indices("given_communities", bootstrap.given_communities, p, p)
    if bootstrap.statistic is not None:
        require(len(bootstrap.statistic) == fitted_count, "each fitted resample needs a statistic")


@validate_invariants.register
def _validate_draws(draws: Draws, dimensions: Dimensions) -> None:
    require_sparse("weights", draws.weights, (draws.weights.shape[0], len(draws.keys)))
    require_finite("weights", draws.weights.data, (None,))
    require(draws.weights.has_canonical_format, "each resample's keys must be ascending")


@validate_invariants.register
def _validate_network(network: Network, dimensions: Dimensions) -> None:
    require_integer("node_count", network.node_count, dimensions.p, dimensions.p)
    require_edge_keys("keys", network.keys, dimensions.p, directed=network.directed)
    require_finite("weights", network.weights, network.keys.shape)
    if network.probabilities is not None:
        require_finite("probabilities", network.probabilities, network.keys.shape)


@validate_invariants.register
def _validate_diagnostic(diagnostic: Diagnostic, dimensions: Dimensions) -> None:
    diagnostic.format_message()  # the only use of its fields


# The data


@validate_invariants.register
def _validate_table(table: InputTable, dimensions: Dimensions) -> None:
    p, n, _ = dimensions
    require_array("values", table.values, (n, p))
    require(not np.isinf(table.values).any(), "values must not be infinite")
    require(len(table.row_labels.labels) == len(table.covariates) == n, "each row needs a label")
    binary_levels = table.binary_levels or {}
    for name, levels in (table.levels | binary_levels).items():
        require(name in table.names and levels.is_unique, "a variable's levels must be unique")
    require(all(len(levels) <= 2 for levels in binary_levels.values()), "binary levels must be two")
    if table.default_column_count is not None:
        require_integer("default_column_count", table.default_column_count, 0, _MAX_INT64)
    if not n:
        return
    for (_, column), term in zip(table.covariates.items(), table.coding.terms, strict=True):
        if isinstance(term, pd.Index):
            require(column.cat.categories.equals(term), "a covariate must have its term's levels")
        else:
            require_array("a covariate", column.to_numpy(), (n,))
            require(not np.isinf(column.to_numpy()).any(), "a covariate must not be infinite")


@validate_invariants.register
def _validate_coding(coding: CovariateCoding, dimensions: Dimensions) -> None:
    require(len(set(coding.names)) == len(coding.names), "covariates must have unique names")
    require(len(coding.names) == len(coding.terms), "each covariate needs a term")
    for term in coding.terms:
        if isinstance(term, pd.Index):
            require(term.is_unique, "a covariate's levels must be unique")
        else:
            require_number("a covariate's mean", term[0])
            require_number("a covariate's standard deviation", term[1], above=0)


@validate_invariants.register
def _validate_design(design: SamplingDesign, dimensions: Dimensions) -> None:
    n = dimensions.n
    row_indices = design.row_indices
    require_integer("total_row_count", design.total_row_count, n, n)
    require_ascending_indices("row_indices", row_indices, n)
    require(len(row_indices) >= 2, "row_indices must have at least two rows")
    require_integer("block_length", design.block_length, 1, len(row_indices))
    if design.clusters is not None:
        require_indices("clusters", design.clusters, n, n, start=-1)
        require(design.clusters[row_indices].min() >= 0, "each fitted row needs a cluster")
    if design.weights is not None:
        require_array("weights", design.weights, (n,))
        require_positive("weights", design.weights[row_indices], (None,))


# Covariance methods, their transforms and their estimates


@validate_invariants.register
def _validate_options(options: ModelOptions, dimensions: Dimensions) -> None:
    require_choice("missing", options.missing, ("pairwise", "drop", "em", "raise"))
    shape = (dimensions.p, dimensions.p)
    weights = options.penalty_weights
    if isinstance(weights, csr_array):  # it holds weight − 1
        require_sparse("penalty_weights", weights, shape)
        require((weights.data >= -1).all(), "penalty_weights must be at least 0")
        require(not (weights != weights.T).nnz, "penalty_weights must be symmetric")
    elif weights is not None:
        require_array("penalty_weights", weights, shape)
        require(weights.min() >= 0, "penalty_weights must be at least 0")
        require_symmetric("penalty_weights", weights)
    if weights is not None:
        require_finite("the diagonal of penalty_weights", weights.diagonal(), (None,))


@validate_invariants.register
def _validate_cluster_level(level: ClusterLevel, dimensions: Dimensions) -> None:
    require_choice("cluster_level", level.name, ("within", "between"))
    require_integer("min_lag", level.min_lag, 1, _MAX_TASK_COUNT)
    if level.distant_covariance is not None:
        require_finite("distant_covariance", level.distant_covariance, (dimensions.p,) * 2)


@validate_invariants.register
def _validate_polychoric(method: Polychoric, dimensions: Dimensions) -> None:
    require_array("is_ordinal", method.is_ordinal, (dimensions.p,), np.bool_)
    if method.imputed_means is not None:
        require_array("imputed_means", method.imputed_means, (dimensions.p,))


@validate_invariants.register
def _validate_margins(margins: Margins, dimensions: Dimensions) -> None:
    p, _, q = dimensions
    require_finite("coefficients", margins.coefficients, (q, p))
    require_finite("mean_regressors", margins.mean_regressors, (q,))
    require_positive("scale", margins.scale, (p,))
    if margins.offsets is not None:
        require_finite("offsets", margins.offsets, (q, p))


@validate_invariants.register
def _validate_normal_scores(transform: NormalScoreTransform, dimensions: Dimensions) -> None:
    require_array("is_integer", transform.is_integer, (dimensions.p,), np.bool_)


@validate_invariants.register
def _validate_count_transform(transform: CountTransform, dimensions: Dimensions) -> None:
    require_number("log_depth_mean", transform.log_depth_mean)
    require_number("log_depth_std", transform.log_depth_std, at_least=0)
    require_number("mean_total", transform.mean_total, above=0)


@validate_invariants.register
def _validate_knots(knots: Knots, dimensions: Dimensions) -> None:
    p = dimensions.p
    require_finite("the first knots", knots.values[:1], (1, p))
    is_knot = ~np.isnan(knots.values)
    require((is_knot[1:] <= is_knot[:-1]).all(), "only the last knots may be padding")
    for array in (knots.values, knots.scores, knots.lower_scores, knots.upper_scores):
        require_array("the knots", array, is_knot.shape)
        require_finite("the knots", array[is_knot], (None,))
        require(not (array[1:] < array[:-1]).any(), "the knots must be ascending")
    require_positive("tail_scales", knots.tail_scales, (2, p))
    require_array("value_bounds", knots.value_bounds, (2, p))
    require_array("score_bounds", knots.score_bounds, (2, p))


@validate_invariants.register
def _validate_covariance(covariance: CovarianceEstimate, dimensions: Dimensions) -> None:
    p, _, q = dimensions
    require_integer("the size of correlation", covariance.correlation.size, p, p)
    require_positive("scale", covariance.scale, (p,))
    if covariance.nobs is not None or covariance.pairwise_size:
        require_number("nobs", covariance.nobs, above=0)
    if covariance.coefficients is not None:
        require_finite("coefficients", covariance.coefficients, (q, p))
    require_integer("covariate_rank", covariance.covariate_rank, 0, q)
    for column_index in covariance.constant_columns:
        require_integer("a constant column", column_index, 0, p - 1)


@validate_invariants.register
def _validate_tails(tails: Tails, dimensions: Dimensions) -> None:
    for name in ("df", "scatter_ratio", "variance_factor"):
        require_number(name, getattr(tails, name), above=0)
    require_number("outlier_fraction", tails.outlier_fraction, at_least=0, below=1)


@validate_invariants.register
def _validate_dense_correlation(correlation: DenseCorrelation, dimensions: Dimensions) -> None:
    matrix = correlation.matrix  # from_covariance accepts an indefinite one
    require_finite("matrix", matrix, (dimensions.p, dimensions.p))
    require(matrix.flags.c_contiguous, "matrix must be in row-major order")
    require(np.abs(matrix.diagonal() - 1).max() <= _ROUNDING_TOL, "the diagonal must be 1")
    require_symmetric("matrix", matrix)


@validate_invariants.register
def _validate_factor(correlation: FactoredCorrelation, dimensions: Dimensions) -> None:
    factor = correlation.factor
    require_array("factor", factor, (dimensions.p, None))
    variances = np.einsum("ij,ij->i", factor, factor)  # 0 for a constant column
    require(0 < variances.max() <= 1 + _ROUNDING_TOL, "the rows of factor must have unit norm")


@validate_invariants.register
def _validate_pairwise_size(size: PairwiseSampleSize, dimensions: Dimensions) -> None:
    p = dimensions.p
    require_number("nobs", size.nobs, above=0)
    require_positive("inflation", size.inflation, (p,))
    if isinstance(size.counts, np.ndarray):
        require(size.counts.shape == (p, p), "counts must have shape (p, p)")
        require(size.counts.dtype.kind in "if", "counts must be numbers")
    require(np.isfinite(size.counts).all(), "counts must be finite")


# Estimates


@validate_invariants.register
def _validate_precision(precision: Precision, dimensions: Dimensions) -> None:
    p = dimensions.p
    diagonal, rows, columns, values = precision
    require_positive("diagonal", diagonal, (p,))
    require_finite("values", values, (None,))
    require_indices("rows", rows, len(values), p)
    require_indices("columns", columns, len(values), p)
    if not len(values):
        return
    run_count = 1 + np.count_nonzero(rows[1:] != rows[:-1])
    require(run_count == np.count_nonzero(np.bincount(rows)), "entries must be grouped by row")
    require((rows != columns).all(), "entries must be off the diagonal")

    keys = rows * p + columns
    order = np.argsort(keys)
    require_ascending_indices("the sorted entries", keys[order], p * p)
    transposed_keys = columns * p + rows
    transposed_order = np.argsort(transposed_keys)
    require((keys[order] == transposed_keys[transposed_order]).all(), "entries must be symmetric")
    require((values[order] == values[transposed_order]).all(), "values must be symmetric")
    # This is necessary for positive definiteness. The full test would need a factorisation.
    roots = np.sqrt(diagonal)
    is_bounded = np.abs(values) <= roots[rows] * roots[columns]
    require(is_bounded.all(), "partial correlations must be from -1 to 1")


@validate_invariants.register
def _validate_solution(solution: Solution, dimensions: Dimensions) -> None:
    require(not math.isnan(solution.objective), "the objective must not be NaN")
    require_count("n_iter", solution.n_iter, at_least=0)
    if solution.loadings is not None:
        require_finite("loadings", solution.loadings, (dimensions.p, None))
        require(solution.n_hidden <= dimensions.p, "loadings must have at most p factors")


@validate_invariants.register
def _validate_refitted_estimate(estimate: RefittedEstimate, dimensions: Dimensions) -> None:
    require_number("ridge", estimate.ridge, at_least=0, below=1)
    require_count("omitted_edge_count", estimate.omitted_edge_count, at_least=0)
    require_count("unconfirmed_edge_count", estimate.unconfirmed_edge_count, at_least=0)
    if estimate.probabilities is not None:
        edge_count = estimate.solution.precision.n_edges
        require_probabilities("probabilities", estimate.probabilities, edge_count)


@validate_invariants.register
def _validate_posterior(estimate: PosteriorEstimate, dimensions: Dimensions) -> None:
    draws = estimate.draws
    require_integer("chain_count", estimate.chain_count, 1, draws.weights.shape[0])
    require(not draws.weights.shape[0] % estimate.chain_count, "chains must have equal lengths")
    require_integer("thinning", estimate.thinning, 1, _MAX_INT64)
    require_number("inflation", estimate.inflation, above=0)
    require_edge_keys("the draws' keys", draws.keys, dimensions.p)
    require((np.abs(draws.weights.data) < 1).all(), "partial correlations must be from -1 to 1")


@validate_invariants.register
def _validate_pair_summaries(pairs: PairSummaries, dimensions: Dimensions) -> None:
    pair_count = math.comb(dimensions.p, 2)
    require_probabilities("probabilities", pairs.probabilities, pair_count)
    require_finite("means", pairs.means, (pair_count,))
    require_finite("deviations", pairs.deviations, (pair_count,))


@validate_invariants.register
def _validate_convergence(convergence: Convergence, dimensions: Dimensions) -> None:
    require_edge_keys("keys", convergence.keys, dimensions.p)
    shape = (1 + dimensions.p + len(convergence.keys),)
    require_array("rhats", convergence.rhats, shape)
    require_positive("sample_sizes", convergence.sample_sizes, shape)


@validate_invariants.register
def _validate_scores(scores: RuleScores, dimensions: Dimensions) -> None:
    require({"penalty", scores.criterion} <= set(scores.table), "table must have the criterion")
    row_count = len(scores.table["penalty"])
    for column in scores.table.values():
        require(column.shape == (row_count,), "the columns of table must have equal lengths")
    if scores.constant_counts is not None:
        require_indices("constant_counts", scores.constant_counts, dimensions.p, _MAX_INT64)


@validate_invariants.register
def _validate_joint_estimate(estimate: JointEstimate, dimensions: Dimensions) -> None:
    require_edge_keys("differing_keys", np.sort(estimate.differing_keys), dimensions.p)
    is_tuned = isinstance(estimate.estimator, JointCV)
    require(bool(estimate.settings) == bool(estimate.scores) == is_tuned, "only CV has settings")
    shapes = {column.shape for column in (estimate.scores or {}).values()}
    require(len(shapes) <= 1 and all(len(shape) == 1 for shape in shapes), "scores must be a table")


@validate_invariants.register
def _validate_neighborhoods(estimate: NeighborhoodEstimate, dimensions: Dimensions) -> None:
    coefficients = estimate.coefficients
    require_sparse("coefficients", coefficients, (dimensions.p, dimensions.p))
    require_finite("coefficients", coefficients.data, (None,))
    require(not coefficients.diagonal().any(), "coefficients must have a zero diagonal")


# Estimators and rules. A rule's constructor validates its other arguments.


@validate_invariants.register
def _validate_solver(solver: SolverOptions, dimensions: Dimensions) -> None:
    require_choice("solver", solver.name, SOLVERS)
    require_number("tol", solver.tol, at_least=0)
    require_integer("max_iter", solver.max_iter, 1, sys.maxsize)


@validate_invariants.register
def _validate_lasso(lasso: Lasso, dimensions: Dimensions) -> None:
    require_number("penalty", lasso.penalty, at_least=0)


@validate_invariants.register
def _validate_searched_refit(refit: SearchedRefit, dimensions: Dimensions) -> None:
    require_number("fdr", refit.fdr, above=0, below=1)


@validate_invariants.register
def _validate_factor_lasso(lasso: FactorLasso, dimensions: Dimensions) -> None:
    require_number("penalty", lasso.penalty, at_least=0)
    require_number("hidden_penalty", lasso.hidden_penalty, above=0)
    require_choice("solver", lasso.solver.name, ("cd", "cvxpy"))


@validate_invariants.register
def _validate_factor_search(search: FactorSearch, dimensions: Dimensions) -> None:
    if search.factor_count is not None:
        require_integer("factor_count", search.factor_count, 0, _MAX_INT64)


@validate_invariants.register
def _validate_joint_lasso(lasso: JointLasso, dimensions: Dimensions) -> None:
    require_number("penalty", lasso.penalty, at_least=0)
    require_number("similarity", lasso.similarity, at_least=0)
    require_choice("coupling", lasso.coupling, COUPLINGS)
    require_choice("solver", lasso.solver.name, ("cd", "cvxpy"))


@validate_invariants.register
def _validate_joint_cv(estimator: JointCV, dimensions: Dimensions) -> None:
    require_number("similarity", estimator.similarity or 0, at_least=0)
    require_choice("coupling", estimator.coupling, COUPLINGS)
    require_choice("solver", estimator.solver.name, ("cd", "cvxpy"))


@validate_invariants.register
def _validate_joint_settings(settings: JointProgramSettings, dimensions: Dimensions) -> None:
    require_number("penalty", settings.penalty, at_least=0)
    require_number("similarity", settings.similarity, at_least=0)
    require(0 <= settings.shrinkage <= 1, "shrinkage must be from 0 to 1")
    require(0 < settings.exponent <= 1, "exponent must be above 0, and at most 1")
    require_choice("coupling", settings.coupling, COUPLINGS)
    require_choice("target", settings.target, SHRINKAGE_TARGETS)


@validate_invariants.register
def _validate_neighborhood_selection(
    selection: NeighborhoodSelection, dimensions: Dimensions
) -> None:
    require_number("penalty", selection.penalty, at_least=0)
    require_choice("rule", selection.rule, ("or", "and"))


@validate_invariants.register
def _validate_cross_validation(rule: CV, dimensions: Dimensions) -> None:
    n = dimensions.n
    _validate_job_count(rule.n_jobs)
    if rule.groups is not None:
        require_indices("groups", rule.groups, n, n, start=-1)
    if not isinstance(rule.folds, list):
        require_number("folds", rule.folds, below=_MAX_TASK_COUNT)
        return
    for train_indices, test_indices in rule.folds:
        require_indices("a fold's training rows", np.ravel(train_indices), None, n)
        require_indices("a fold's test rows", np.ravel(test_indices), None, n)


@validate_invariants.register
def _validate_stars(rule: StARS, dimensions: Dimensions) -> None:
    _validate_job_count(rule.n_jobs)
    require_number("n_subsamples", rule.n_subsamples, below=_MAX_TASK_COUNT)


def _validate_job_count(n_jobs: int | None) -> None:
    if n_jobs is not None:
        require_number("n_jobs", int(n_jobs), below=_MAX_TASK_COUNT)
