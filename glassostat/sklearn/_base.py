"""Fitting with scikit-learn's conventions, and the base class of the estimators."""

from __future__ import annotations

import math
from copy import deepcopy
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from sklearn import exceptions
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted, validate_data

from .._api.fit import Fit
from .._api.loading import build_result
from .._api.model import GraphicalModel, read_solver_options
from .._models.gaussian.estimates import Lasso
from .._postestimation.conditional import ConditionalDistribution
from .._postestimation.prediction import RowPredictor
from .._solvers.problem import MAX_BATCH_SIZE
from .._solvers.records import DEFAULT_MAX_ITER, DEFAULT_TOL
from .._storage.archive import read_archive, write_archive
from .._storage.results import encode_result
from .._utils import errors as _errors
from .._utils.memory import require_matrix_memory
from .._utils.text import format_argument
from .._utils.validation import require_choice, require_count, require_number

DEFAULT_EPS = float(np.finfo(float).eps)
"""scikit-learn's default for `eps`, which has no effect here."""

_SKLEARN_DEFAULT_TOL = 1e-4
# On a few variables scikit-learn's results are almost exact, and matching them costs little.
_SMALL_PROBLEM_TOL = 1e-15


class ConvergenceWarning(exceptions.ConvergenceWarning, _errors.ConvergenceWarning):
    """A convergence warning that matches the filters of both scikit-learn and glassostat."""


def fit_at_alpha(
    model: GraphicalModel, alpha: Any, *, mode: str, tol: float | None, max_iter: int | None
) -> Fit:
    """Fit at least to the default tolerance, and warn if the duality gap exceeds `tol`.

    As in scikit-learn, `tol` bounds the total gap; the solver's tolerance is per variable.
    """
    require_choice("mode", mode, ("cd", "lars"))
    tol = _SKLEARN_DEFAULT_TOL if tol is None else require_number("tol", tol, above=0)
    p = len(model.names)
    solver_tol = min(tol / p, _SMALL_PROBLEM_TOL if p <= MAX_BATCH_SIZE else DEFAULT_TOL)
    alpha = require_number("alpha", alpha, at_least=0)
    if max_iter is None:
        max_iter = DEFAULT_MAX_ITER
    else:
        max_iter = max(require_count("max_iter", max_iter, at_least=0), 1)
    lasso = Lasso(alpha, read_solver_options("cd", solver_tol, max_iter))
    fit = Fit(model, lasso.compute_estimate(model.state.estimator_input), quiet=True)
    if fit.duality_gap > tol:
        _errors.emit_warning(
            f"graphical_lasso did not converge after {fit.n_iter} iterations: the duality gap is "
            f"{fit.duality_gap:.3g}, above {format_argument('tol', tol)}. Increase max_iter.",
            ConvergenceWarning,
        )
    return fit


def compute_costs(fit: Fit) -> list[tuple[float, float]]:
    """Return the final objective, with scikit-learn's additive constant, and the duality gap."""
    constant = 2 * len(fit.state.names) * math.log(2 * math.pi)
    return [(fit.objective + constant, fit.duality_gap)]


class BaseGraphicalLasso(EmpiricalCovariance):
    """The fitted attributes and the methods that derive from a `Fit`."""

    def score(self, X_test: Any, y: Any = None) -> float:
        """Return the mean log-likelihood, in the data's units."""
        X_test = self._validate_input(X_test, reset=False)
        return self.result_.score(X_test)

    def mahalanobis(self, X: Any) -> np.ndarray:
        """Return each row's squared Mahalanobis distance, over its observed entries."""
        X = self._validate_input(X, reset=False)
        state = self.result_.state
        values = RowPredictor.from_data(state, X, None).observations.values
        estimator_input = state.estimator_input
        if not estimator_input.options.method.is_latent:
            values = estimator_input.margins.transform.apply(values)
        standardized = (values - self.location_) / self._scale
        batches = ConditionalDistribution.iter_batches(state.precision.to_sparse(), standardized)
        return np.concatenate([batch.compute_squared_distances() for batch in batches])

    def get_precision(self) -> np.ndarray:
        """Return `precision_`."""
        check_is_fitted(self)
        return self.precision_

    def __deepcopy__(self, memo: dict[int, Any]) -> BaseGraphicalLasso:
        """Copy the attributes as they are, since a copy does not leave the process."""
        estimator = memo[id(self)] = object.__new__(type(self))
        estimator.__dict__.update(deepcopy(self.__dict__, memo))
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        """Pickle `result_` as `Fit.save` stores it by default: without its rows."""
        state = dict(super().__getstate__())
        if "result_" in state:
            file = BytesIO()
            write_archive(file, encode_result(self.result_.state, include_rows=False))
            state["result_"] = file.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "result_" in state:
            source_name = "The pickled estimator"
            stored = read_archive(BytesIO(state["result_"]), source_name)
            state = state | {"result_": build_result(stored, source_name)}
        super().__setstate__(state)

    def _set_fitted_attributes(self, fit: Fit) -> None:
        self.result_ = fit
        estimator_input = fit.state.estimator_input
        if estimator_input.options.method.is_latent:
            # Latent correlations have no units, so use the moments of the observed columns. The
            # knots omit an outlier, so a raw mean would reveal it: clip at twice the score bounds.
            transform = estimator_input.margins.transform
            scores = transform.apply(estimator_input.require_observations("Scaling").values)
            values = transform.invert(2 * transform.clip_outliers(scores / 2))
            scale = np.nanstd(values, axis=0) / estimator_input.covariance.scale
            self.location_ = np.nanmean(values, axis=0)
        else:
            scale = np.ones(len(fit.location))
            self.location_ = fit.location.to_numpy(copy=True)
        require_matrix_memory(len(scale), 40, "Storing the covariance and the precision")
        self.covariance_ = fit.covariance.to_numpy() * np.outer(scale, scale)
        self.precision_ = fit.precision.to_numpy() / np.outer(scale, scale)
        self._scale = scale * estimator_input.covariance.scale
        self.penalty_ = fit.penalty
        self.n_iter_ = max(fit.n_iter, 1)
        self.costs_ = compute_costs(fit)

    def _validate_input(self, X: Any, *, reset: bool) -> Any:
        """Validate X. `reset` is True when fitting, and records the features of X."""
        if not reset:
            check_is_fitted(self)
        if isinstance(X, pd.DataFrame):  # not converted, to keep its names and ordered categories
            return validate_data(self, X, reset=reset, skip_check_array=True)
        allows_missing = self.__sklearn_tags__().input_tags.allow_nan
        return validate_data(
            self,
            X,
            reset=reset,
            ensure_all_finite="allow-nan" if allows_missing else True,
            ensure_min_samples=2 if reset else 1,
        )
