"""The model: validated, labelled data and the options of the estimator."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._covariance.estimate import CovarianceEstimate, require_estimable
from .._covariance.options import (
    ModelOptions,
    apply_cluster_level,
    read_method,
    resolve_missing_strategy,
)
from .._covariance.repair import find_nearest_correlation
from .._data.matrices import read_covariance
from .._data.penalty_weights import read_penalty_weights
from .._data.source import TableSource
from .._data.table import read_table
from .._diagnostics.checks import check_data
from .._diagnostics.levels import check_level, check_level_difference
from .._linalg.correlation import DenseCorrelation
from .._models.estimator_input import EstimatorInput
from .._models.factory import build_estimator, build_factor_estimator, is_default_rule
from .._models.gaussian.estimates import Lasso, PenalizedEstimate
from .._models.gaussian.rules.base import Rule
from .._models.gaussian.rules.penalty_grid import compute_max_penalty, compute_min_penalty_ratio
from .._models.method_choice.choice import choose_method
from .._models.method_choice.warning_times import (
    select_deferred_diagnostics,
    select_immediate_diagnostics,
)
from .._models.neighborhoods.estimator import NeighborhoodSelection
from .._models.state import ModelState
from .._solvers.driver import SOLVERS, PathSolver
from .._solvers.records import DEFAULT_MAX_ITER, DEFAULT_TOL, SolverOptions
from .._utils.diagnostic import emit_diagnostics
from .._utils.memory import require_matrix_memory, require_memory
from .._utils.text import format_value
from .._utils.validation import require_choice, require_count, require_number
from .fit import Fit
from .neighborhoods import Neighborhoods
from .path import Path

_DEFAULT_PATH_LENGTH = 30
_BYTES_PER_FIT = 2000  # its Python objects, without their arrays


class GraphicalModel:
    """A sparse Gaussian graphical model, to be fitted by the graphical lasso.

    A fit minimises ``tr(SΘ) − logdet Θ + penalty · Σ w_ij |Θ_ij|`` over positive definite Θ.
    The sum covers both triangles and, by default, leaves out the diagonal. S divides by n.
    The model copies the data; it never changes them, nor changes with them.

    Parameters
    ----------
    data
        A DataFrame or an array of shape (n, p), with a row per observation and NaN for missing
        values. Also a Polars or Arrow table, a sparse matrix, or AnnData, for which the other
        arguments may name columns of ``.obs``.
    columns
        The columns to fit; by default all but the covariates. For an array, p strings name them.
    layer
        For AnnData, the layer to fit in place of ``.X``. New rows are read from the same layer.
    covariates
        Column names, or a table with the same rows. They are regressed out, categories
        included, and n is reduced by their rank.
    method
        How correlations are estimated. Under ``"auto"``, the default rule chooses from the data,
        and everything else uses ``"pearson"``. Its other choices are ``"student_t"`` for heavy
        tails and outlying rows, ``"cellwise"`` for outlying values, ``"copula"`` for ordinal,
        binary, censored and skewed columns, and ``"counts"`` for sequencing counts and
        compositions. Also ``"spearman"``, ``"kendall"``,
        ``"nonparanormal"``, ``"polychoric"``, or a function from rows to a p×p matrix.
    missing
        ``"pairwise"``, ``"em"``, ``"drop"`` or ``"raise"``. The default is EM where the
        method has it and every column has at least 2p values, and otherwise pairwise.
    weights
        A column's name, or a weight for each row: survey weights, or ones that decay with age.
        Only their ratios matter, and unequal ones lower the effective sample size.
    clusters
        A column's name, or a label for each row, such as its subject or school. Rows with one
        label may depend on one another in any way.
    cluster_level
        With `clusters`: ``"within"`` for the network of the rows' deviations from their cluster's
        mean, ``"between"`` for that of the clusters' true means, or ``"pooled"`` for that of the
        rows as they are. By default they are pooled, with a warning if the levels clearly differ.
    serial
        Whether the rows are a series, in which each depends on those before it. By default this
        is tested. Rules, intervals, bounds, folds and resamples allow for series and clusters.
    standardize
        Apply the penalty to correlations, so that the graph does not depend on units. Results
        are in the data's units either way.
    center
        Subtract the means. ``standardize=False, center=False`` is the paper's program.
    penalty_weights
        The weights w: a p×p matrix, a labelled DataFrame, ``{("a", "b"): w}``, a table with the
        columns `source`, `target` and `weight`, or a networkx graph whose edges have a `weight`.
        Pairs not given have 1. A weight of 0 frees an edge, and ``inf`` forbids it.
    penalize_diagonal
        Penalise Θ's diagonal too, as R's glasso does by default.

    Examples
    --------
    >>> import glassostat as gs
    >>> data = gs.simulate.chain(5, 0.5).sample(500, seed=0)
    >>> fit = gs.GraphicalModel(data).fit()
    >>> sorted(fit.graph.edges)
    [(0, 1), (1, 2), (2, 3), (3, 4)]
    """

    def __init__(
        self,
        data: Any,
        *,
        columns: Any = None,
        layer: str | None = None,
        covariates: Any = None,
        method: str | Callable[[Any], Any] = "auto",
        missing: str = "auto",
        weights: Any = None,
        clusters: Any = None,
        cluster_level: str | None = None,
        serial: bool | str = "auto",
        standardize: bool = True,
        center: bool = True,
        penalty_weights: Any = None,
        penalize_diagonal: bool = False,
    ) -> None:
        covariance_method = read_method(
            method,
            missing=missing,
            center=center,
            has_covariates=covariates is not None,
            has_weights=weights is not None,
        )
        table, observations, diagnostics = read_table(
            TableSource.from_data(data, columns, layer),
            columns=columns,
            covariates=covariates,
            center=bool(center),
            missing=missing,
            weights=weights,
            clusters=clusters,
            serial=serial,
        )
        options = ModelOptions(
            method=covariance_method.bind_to_table(table),
            missing=resolve_missing_strategy(missing, covariance_method, observations),
            center=bool(center),
            standardize=bool(standardize),
            penalty_weights=read_penalty_weights(penalty_weights, table.names, penalize_diagonal),
            penalize_diagonal=bool(penalize_diagonal),
            chooses_method=isinstance(method, str) and method == "auto",
        )
        options = apply_cluster_level(options, cluster_level, missing, observations)
        estimator_input = EstimatorInput.from_observations(observations, options)
        covariance = estimator_input.covariance
        if options.cluster_level:
            diagnostics += check_level(table, observations, covariance, options)
        else:
            require_estimable(covariance, table.names, observations)
            has_row_effect = estimator_input.has_row_multiplier if options.chooses_method else None
            diagnostics += check_data(table, observations, covariance, options, has_row_effect)
        if cluster_level is None:
            diagnostics += check_level_difference(table.names, observations, options)
        self.state = ModelState(table.names, estimator_input, table, tuple(diagnostics))
        emit_diagnostics(select_immediate_diagnostics(self.state))

    @classmethod
    def from_covariance(
        cls,
        S: Any,
        nobs: float | None = None,
        *,
        standardize: bool = True,
        penalty_weights: Any = None,
        penalize_diagonal: bool = False,
    ) -> GraphicalModel:
        """Make a model from a covariance or correlation matrix.

        Parameters
        ----------
        S
            A symmetric p×p array or DataFrame, used as given. One triangle may be NaN or blank,
            or in a correlation matrix, zero.
        nobs
            The number of rows behind it. Rules, likelihoods and inference need it.
        standardize, penalty_weights, penalize_diagonal
            As for a model made from rows.
        """
        correlation, scale, names = read_covariance(S)
        if nobs is not None:
            nobs = require_number("nobs", nobs, at_least=2)
        options = ModelOptions(
            standardize=bool(standardize),
            penalty_weights=read_penalty_weights(penalty_weights, names, penalize_diagonal),
            penalize_diagonal=bool(penalize_diagonal),
        )
        covariance = CovarianceEstimate(DenseCorrelation(correlation), scale, nobs)
        return cls.from_state(ModelState(names, EstimatorInput(covariance, options, None)))

    @classmethod
    def from_state(cls, state: ModelState) -> GraphicalModel:
        model = cls.__new__(cls)
        model.state = state
        return model

    @property
    def names(self) -> pd.Index:
        """The variables' names; their positions if the data had none."""
        return self.state.names

    @property
    def nobs(self) -> float | None:
        """The effective sample size, after missing values, covariates and the method."""
        return self.state.estimator_input.covariance.nobs

    @property
    def sample_covariance(self) -> pd.DataFrame:
        """S, after any repair. For rank and polychoric methods, the latent correlation."""
        covariance = self.state.estimator_input.covariance
        require_matrix_memory(len(self.names), 24, "The sample covariance")
        scale_products = np.outer(covariance.scale, covariance.scale)
        return self.state.label_matrix(covariance.correlation.to_dense() * scale_products)

    def fit(
        self,
        penalty: float | str | Rule = "auto",
        *,
        hidden: int | str | None = None,
        hidden_penalty: float | None = None,
        solver: str = "cd",
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
    ) -> Fit:
        """Estimate the precision matrix.

        Parameters
        ----------
        penalty
            A number, for the penalised estimator; or a rule (`Auto`, `EBIC`, `CV`, `StARS`,
            `Rate`) or its name, for the model that the rule scored best.
        hidden
            Find the graph given this number of hidden factors; ``"auto"`` chooses the number.
        hidden_penalty
            With a number as the `penalty`, solve the convex program whose precision is Θ − L,
            with L positive semidefinite and this penalty on its trace.
        solver
            ``"cd"``, the native solver; or a reference, ``"cvxpy"`` or ``"r"``.
        tol
            The fit has converged when its duality gap is at most ``tol · p``.
        max_iter
            The maximum number of sweeps or other solver steps. A fit that reaches it warns.
        """
        solver_options = read_solver_options(solver, tol, max_iter)
        if hidden is None and hidden_penalty is None:
            estimator = build_estimator(penalty, solver_options, self.state.table)
        else:
            estimator = build_factor_estimator(penalty, hidden, hidden_penalty, solver_options)
        model = self._chosen_model if is_default_rule(penalty) else self
        emit_diagnostics(select_deferred_diagnostics(model.state))
        estimate = model.state.estimator_input.trial_estimate
        if estimate is None or estimate.estimator != estimator:
            estimate = estimator.compute_estimate(model.state.estimator_input)
        return Fit(model, estimate)

    @cached_property
    def _chosen_model(self) -> GraphicalModel:
        """The model under the method that the default rule chooses, or else this one."""
        (state,) = choose_method([self.state])
        return self if state is self.state else GraphicalModel.from_state(state)

    def path(
        self,
        penalties: Iterable[float] | None = None,
        *,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
    ) -> Path:
        """Fit at several penalties, largest first, starting each from the one before.

        Parameters
        ----------
        penalties
            By default 30, log-spaced from the empty graph's down to 1% of it (10% if p ≥ n),
            or further where a few small weights make the first of them large.
        tol, max_iter
            As for `fit`.
        """
        solver_options = read_solver_options("cd", tol, max_iter)
        emit_diagnostics(select_deferred_diagnostics(self.state))
        problem = self.state.estimator_input.problem
        if penalties is None:
            is_wide = self.nobs is not None and problem.size >= self.nobs
            min_ratio = compute_min_penalty_ratio(problem, 0.1 if is_wide else 0.01)
            ratios = np.geomspace(1, min_ratio, _DEFAULT_PATH_LENGTH)
            penalties = compute_max_penalty(problem) * ratios
        if not isinstance(penalties, Iterable):
            raise TypeError(
                f"penalties must be a sequence of numbers, not {format_value(penalties)}."
            )
        distinct = {require_number("penalty", penalty, at_least=0) for penalty in penalties}
        if not distinct:
            raise ValueError("penalties is empty.")
        descending = sorted(distinct, reverse=True)
        problem.cache_components(descending)
        path_solver = PathSolver(problem, solver_options)
        fits: list[Fit] = []
        for penalty in descending:
            lasso = Lasso(penalty, solver_options)
            solution = path_solver.solve(penalty)
            # The fits at smaller penalties are about as large as this one, or larger.
            fit_bytes = _BYTES_PER_FIT + sum(array.nbytes for array in solution.precision)
            remaining_bytes = (len(descending) - len(fits)) * fit_bytes
            require_memory(remaining_bytes, "The path", "Use fewer or larger penalties.")
            fits.append(Fit(self, PenalizedEstimate(lasso, solution, lasso)))
        return Path(fits)

    def neighborhoods(self, penalty: float, rule: str = "or") -> Neighborhoods:
        """Select a graph by one lasso regression per variable (Meinshausen and Bühlmann).

        Parameters
        ----------
        penalty
            The λ of ``½ βᵀSβ − sᵀβ + λ Σ w |β|``.
        rule
            Keep an edge if either regression has it (``"or"``) or if both do (``"and"``).
        """
        require_choice("rule", rule, ("or", "and"))
        estimator = NeighborhoodSelection(require_number("penalty", penalty, above=0), rule)
        emit_diagnostics(select_deferred_diagnostics(self.state))
        return Neighborhoods(self, estimator.compute_estimate(self.state.estimator_input))

    def __repr__(self) -> str:
        nobs = "" if self.nobs is None else f", nobs={self.nobs:.6g}"
        return f"<GraphicalModel: {len(self.names)} variables{nobs}>"


def nearest_covariance(S: Any) -> Any:
    """Repair an indefinite covariance matrix.

    Keeps the variances, and moves the correlations to the nearest positive semidefinite
    correlation matrix in the Frobenius norm. Returns a DataFrame if given one.

    Examples
    --------
    >>> import glassostat as gs
    >>> gs.nearest_covariance([[1, 2], [2, 1]]).round(3)
    array([[1., 1.],
           [1., 1.]])
    """
    correlation, scale, names = read_covariance(S)
    repaired, _ = find_nearest_correlation(correlation)
    matrix = repaired * np.outer(scale, scale)
    return pd.DataFrame(matrix, names, names) if isinstance(S, pd.DataFrame) else matrix


def read_solver_options(solver: str, tol: float, max_iter: int) -> SolverOptions:
    """Validate the solver's arguments."""
    require_choice("solver", solver, SOLVERS)
    return SolverOptions(
        solver, require_number("tol", tol, above=0), require_count("max_iter", max_iter)
    )
