"""The graphical lasso at a given alpha, or by one of this package's rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from .._api.model import GraphicalModel
from .._models.gaussian.rules.base import Rule
from .._utils.memory import require_matrix_memory
from .._utils.text import format_value
from .._utils.validation import require_choice
from ._base import DEFAULT_EPS, BaseGraphicalLasso, compute_costs, fit_at_alpha


def graphical_lasso(
    emp_cov: Any,
    alpha: float,
    *,
    mode: str = "cd",
    tol: float | None = None,
    enet_tol: float = 1e-4,
    max_iter: int | None = None,
    verbose: bool = False,
    return_costs: bool = False,
    eps: float = DEFAULT_EPS,
    return_n_iter: bool = False,
) -> tuple[Any, ...]:
    """Return the covariance and the precision for a matrix, and on request `costs` and `n_iter`.

    The other arguments are those of `GraphicalLasso`.
    """
    model = GraphicalModel.from_covariance(emp_cov, standardize=False)
    fit = fit_at_alpha(model, alpha, mode=mode, tol=tol, max_iter=max_iter)
    require_matrix_memory(len(model.names), 32, "Storing the covariance and the precision")
    outputs: list[Any] = [fit.covariance.to_numpy(copy=True), fit.precision.to_numpy(copy=True)]
    if return_costs:
        outputs.append(compute_costs(fit))
    if return_n_iter:
        outputs.append(fit.n_iter)
    return tuple(outputs)


class GraphicalLasso(BaseGraphicalLasso):
    """A sparse inverse covariance estimator, for pipelines and grid searches.

    Parameters
    ----------
    alpha
        scikit-learn's penalty, on the covariance scale. If it is None, `penalty` applies.
    penalty
        glassostat's penalty: a number, on the correlation scale, or a rule.
    covariance
        ``"precomputed"`` treats X as the covariance matrix.
    tol
        With `alpha`, the duality gap above which a fit warns, by default 1e-4; the solver's
        tolerance is lower. With `penalty`, as for `GraphicalModel.fit`.
    max_iter
        The maximum number of sweeps; by default 5000.
    assume_centered
        Do not subtract the means.
    mode, enet_tol, eps, verbose
        Accepted for compatibility, and ignored: there is one solver, and it prints nothing.
    method, missing, serial, standardize, penalty_weights, penalize_diagonal
        As for `GraphicalModel`. By default `standardize` is true unless `alpha` is given.

    Attributes
    ----------
    covariance_, precision_, location_
        The estimates, as arrays in the data's units. A rank or polychoric method's latent
        correlations are scaled by the columns' standard deviations.
    penalty_, n_iter_
        The penalty used, and the solver's iterations (at least 1).
    costs_
        One pair: the final objective and duality gap.
    result_
        The `Fit`, with its edges, summary and bounds.

    Examples
    --------
    >>> import glassostat as gs
    >>> from glassostat.sklearn import GraphicalLasso
    >>> GraphicalLasso(0.1).fit(gs.simulate.chain(4, 0.5).sample(100, seed=0)).precision_.shape
    (4, 4)
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        penalty: float | str | Rule = "auto",
        mode: str = "cd",
        covariance: str | None = None,
        tol: float | None = None,
        enet_tol: float = 1e-4,
        max_iter: int | None = None,
        verbose: bool = False,
        eps: float = DEFAULT_EPS,
        assume_centered: bool = False,
        method: str | Callable[[Any], Any] = "auto",
        missing: str = "auto",
        serial: bool | str = "auto",
        standardize: bool | None = None,
        penalty_weights: Any = None,
        penalize_diagonal: bool = False,
    ) -> None:
        self.alpha = alpha
        self.penalty = penalty
        self.mode = mode
        self.covariance = covariance
        self.tol = tol
        self.enet_tol = enet_tol
        self.max_iter = max_iter
        self.verbose = verbose
        self.eps = eps
        self.assume_centered = assume_centered
        self.method = method
        self.missing = missing
        self.serial = serial
        self.standardize = standardize
        self.penalty_weights = penalty_weights
        self.penalize_diagonal = penalize_diagonal

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "raise" and self.covariance is None
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the rows of X; y is ignored."""
        if self.alpha is not None and self.penalty != "auto":
            raise ValueError(
                "Specify alpha (on the covariance scale) or penalty, but not both; got "
                f"alpha={format_value(self.alpha)} and penalty={format_value(self.penalty)}."
            )
        if isinstance(self.alpha, str | Rule):
            raise TypeError(
                f"alpha must be a number; got {format_value(self.alpha)}. Pass a rule as penalty."
            )
        model = self._build_model(self._validate_input(X, reset=True))
        if self.alpha is None:
            options: dict[str, Any] = {"tol": self.tol, "max_iter": self.max_iter}
            options = {name: value for name, value in options.items() if value is not None}
            fit = model.fit(self.penalty, **options)
        else:
            fit = fit_at_alpha(
                model, self.alpha, mode=self.mode, tol=self.tol, max_iter=self.max_iter
            )
        self._set_fitted_attributes(fit)
        return self

    def _build_model(self, X: Any) -> GraphicalModel:
        standardize = self.standardize
        if standardize is None:
            standardize = self.alpha is None
        options = {
            "standardize": standardize,
            "penalty_weights": self.penalty_weights,
            "penalize_diagonal": self.penalize_diagonal,
        }
        if self.covariance is not None:
            require_choice("covariance", self.covariance, ["precomputed"])
            return GraphicalModel.from_covariance(X, **options)
        options |= {"method": self.method, "missing": self.missing, "serial": self.serial}
        return GraphicalModel(X, center=not self.assume_centered, **options)
