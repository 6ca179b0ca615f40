"""The bound report: optimisation error, statistical error, and the paper's guarantee."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._covariance.methods import Feature, Pearson
from .._covariance.registry import format_methods_with
from .._models.gaussian.state import FitState, format_bootstrap_call
from .._models.joint.estimators import JointGroupLasso
from .._models.pair_estimates.estimator import estimate_precision_entries, list_pairs
from .._models.pair_estimates.jackknife import GROUP_COUNT, cache_replicates, should_use_jackknife
from .._reporting.summary import Heading, Reportable, Summary, SummaryPart
from .._utils.errors import EstimationError
from .._utils.memory import require_memory
from ..theory import Guarantee, Standardized, SubGaussian, Tail, guarantee
from ..theory._constants import compute_constants, estimate_operation_count
from .bands import compute_covariance_error_bound, compute_precision_error_bound
from .inference import list_assumptions
from .verification import compute_entry_error_bound

_MAX_OPERATION_COUNT = 1e12  # under a minute
_MAX_VARIABLE_COUNT = 5000  # the bands hold a dozen dense matrices
_MIN_PAIR_ROW_COUNT = 30  # with fewer, the fourth moments are too noisy


@dataclass(frozen=True, eq=False)
class Bounds(Reportable):
    """How far a fit can be from the truth. A bound that cannot keep its level is None.

    Attributes
    ----------
    level
        The confidence level of each bound.
    optimization_error
        A certified bound on the distance of each entry from the exact optimum of the program,
        relative to ``sqrt(Θ_ii Θ_jj)``.
    precision_max_error, covariance_max_error
        Bounds on the largest error in `Fit.precision` and `Fit.covariance`, in the data's units.
    guarantee
        The paper's theorems, evaluated with this fit in place of the true Θ: a diagnostic.
    conditions
        The theorems' conditions, and whether each is met.
    withheld
        The reason for each attribute that is None.
    """

    level: float
    optimization_error: float
    precision_max_error: float | None
    covariance_max_error: float | None
    guarantee: Guarantee | None
    conditions: pd.DataFrame = field(repr=False)
    withheld: dict[str, str]
    _state: FitState = field(repr=False)

    def __repr__(self) -> str:
        precision, covariance = (
            "withheld" if error is None else f"{error:.3g}"
            for error in (self.precision_max_error, self.covariance_max_error)
        )
        return f"<Bounds at {100 * self.level:g}%: precision {precision}, covariance {covariance}>"

    def summary(self) -> Summary:
        """Write the report, in text, HTML and LaTeX."""
        duality_gap = self._state.estimate.solution.duality_gap
        parts = [
            Heading("1. Optimisation error (certified)"),
            f"The duality gap is {duality_gap:.1e}, so no entry of the precision matrix differs "
            f"from the exact optimum by more than {self.optimization_error:.1e}, relative to the "
            "geometric mean of its two diagonal entries.",
            Heading(f"2. Statistical error (from the data, {100 * self.level:g}% simultaneous)"),
            *self._describe_statistical_error(),
            Heading("3. The guarantee of Ravikumar, Wainwright, Raskutti and Yu"),
            *self._describe_guarantee(),
        ]
        return Summary("Error bounds", parts)

    def _describe_statistical_error(self) -> list[SummaryPart]:
        parts: list[SummaryPart] = []
        bounds = {"precision": self.precision_max_error, "covariance": self.covariance_max_error}
        for matrix, bound in bounds.items():
            if bound is None:
                reason = self.withheld[f"{matrix}_max_error"]
                parts.append(f"No bound is stated for the {matrix} matrix. {reason}")
            else:
                parts.append(
                    f"Every entry of the fitted {matrix} matrix is within {bound:.3g} of the "
                    "truth, in the data's units."
                )
        if any(bounds.values()):
            basis = "Each bound is asymptotic, and was checked by simulation."
            parts.append(" ".join([basis, *list_assumptions(self._state.estimator_input)]))
        return parts

    def _describe_guarantee(self) -> list[SummaryPart]:
        if self.guarantee is None:
            return [self.conditions, f"The constants are left out. {self.withheld['guarantee']}"]
        constants = self.guarantee.constants
        is_standardized = self._state.estimator_input.options.standardize
        scale = "correlation scale" if is_standardized else "data's scale"
        conclusion = "A condition fails, so the theorem guarantees nothing for this fit."
        if (self.conditions["met"] == "yes").all():
            conclusion = (
                "If the truth had these constants, Theorem 1 would bound every entry's error by "
                f"{self.guarantee.max_error:.3g} on that scale."
            )
        facts = {
            "alpha": constants.alpha,
            "K_Sigma": constants.k_sigma,
            "K_Gamma": constants.k_gamma,
            "d": constants.degree,
            "s": constants.sparsity,
            "theta_min": constants.theta_min,
            "Signed incoherence": constants.signed_incoherence,
            "Lasso incoherence": constants.lasso_incoherence,
        }
        return [
            f"The constants take the fit for the truth, on the {scale}, with Gaussian tails and a "
            "known mean. They are diagnostics, not a guarantee.",
            facts,
            self.conditions,
            conclusion,
        ]


def report_bounds(state: FitState, level: float) -> Bounds:
    """Compute each bound, or record the `EstimationError` for which it is withheld."""
    state.estimator_input.require_nobs("A bound report")
    state.require_no_factors("The bound report, with the paper's guarantee,")
    withheld = {}

    def try_bound(name: str, compute_bound: Callable[[FitState, float], Any]) -> Any:
        try:
            return compute_bound(state, level)
        except EstimationError as error:
            withheld[name] = str(error)
            return None

    with cache_replicates(state.estimator_input):
        precision_max_error = try_bound("precision_max_error", _compute_precision_bound)
        covariance_max_error = try_bound("covariance_max_error", _compute_covariance_bound)
    plug_in_guarantee = try_bound("guarantee", _compute_plug_in_guarantee)
    return Bounds(
        level=level,
        optimization_error=compute_entry_error_bound(state.estimate.solution.duality_gap),
        precision_max_error=precision_max_error,
        covariance_max_error=covariance_max_error,
        guarantee=plug_in_guarantee,
        conditions=_tabulate_conditions(state, plug_in_guarantee),
        withheld=withheld,
        _state=state,
    )


def _require_valid_band(state: FitState) -> None:
    estimator_input = state.estimator_input
    if Feature.BOUNDS not in estimator_input.options.method.supports:
        raise EstimationError(
            f"Its level is known only for {format_methods_with(Feature.BOUNDS)}; see "
            f"{format_bootstrap_call()}."
        )
    for diagnostic in state.diagnostics:
        if diagnostic.severity == "violation":
            reason = diagnostic.format_message()
            raise EstimationError(f"It would not keep its level on these data. {reason}")
    if estimator_input.covariance.constant_columns:
        raise EstimationError("A constant column's variance and precision have no estimate.")
    sizes = estimator_input.covariance.pairwise_size
    min_count = sizes.counts.min() if sizes else estimator_input.require_nobs("Bounds")
    if min_count < _MIN_PAIR_ROW_COUNT:
        raise EstimationError(
            f"Error bounds require at least {_MIN_PAIR_ROW_COUNT} complete observations per pair; "
            f"the minimum is {min_count:.0f}."
        )
    independent_count = estimator_input.compute_independent_nobs("Bounds")
    if independent_count < _MIN_PAIR_ROW_COUNT:
        raise EstimationError(
            f"Error bounds require an effective sample size of at least {_MIN_PAIR_ROW_COUNT}; "
            f"that of these dependent rows is {independent_count:.0f}."
        )
    p = len(state.names)
    if p > _MAX_VARIABLE_COUNT:
        raise EstimationError(
            f"Error bounds are computed for up to {_MAX_VARIABLE_COUNT:,} variables, not {p:,}."
        )
    require_memory(120 * p * p, "The bound", "Use fewer columns.")


def _compute_precision_bound(state: FitState, level: float) -> float:
    _require_valid_band(state)
    estimator_input = state.estimator_input
    p = len(state.names)
    n = estimator_input.compute_independent_nobs("Bounds")
    if n < 2 * p:
        raise EstimationError(
            f"With n = {n:.6g} below 2p = {2 * p}, missed neighbours "
            "bias the estimates that it is built on, and it can fall far short of its level."
        )

    def check_cost(neighbors: np.ndarray) -> None:
        set_sizes = 2.0 * neighbors.sum(axis=1) + 2
        fit_count = GROUP_COUNT if should_use_jackknife(estimator_input) else 1
        _require_affordable(5 * p * fit_count * np.sum(set_sizes**3))

    pairs = estimate_precision_entries(
        estimator_input, list_pairs(estimator_input.size, include_diagonal=True), check_cost
    )
    bound = compute_precision_error_bound(pairs, state.precision_in_units.to_dense(), level)
    if math.isinf(bound):
        raise EstimationError("Some pairs have too few complete rows, or collinear columns.")
    return bound


def _compute_covariance_bound(state: FitState, level: float) -> float:
    _require_valid_band(state)
    return compute_covariance_error_bound(state.estimator_input, state.compute_covariance(), level)


def _compute_plug_in_guarantee(state: FitState, level: float) -> Guarantee:
    p = len(state.names)
    if p == 1:
        raise EstimationError("There is only one variable.")
    is_standardized = state.estimator_input.options.standardize
    theta = state.precision if is_standardized else state.precision_in_units
    _require_affordable(estimate_operation_count(theta))
    tail: Tail = Standardized(SubGaussian()) if is_standardized else SubGaussian()
    tau = 2 - math.log(1 - level) / math.log(p)
    nobs = state.estimator_input.require_nobs("Bounds")
    return guarantee(compute_constants(theta), nobs, tail=tail, tau=tau)


def _require_affordable(operation_count: float) -> None:
    if operation_count > _MAX_OPERATION_COUNT:
        raise EstimationError(
            f"That would take about {operation_count:.1g} operations; a report stops at "
            f"{_MAX_OPERATION_COUNT:.0g}."
        )


def _tabulate_conditions(state: FitState, result: Guarantee | None) -> pd.DataFrame:
    departures = ", ".join(_list_departures(state))
    rows = [("The paper's estimator", "penalised", departures or "penalised", not departures)]
    if result:
        alpha = result.constants.alpha
        rows.append(("Incoherence", "alpha > 0", f"{alpha:.3g}", alpha > 0))
        if alpha > 0:
            rows += _list_sample_conditions(result, state.estimate.start.lasso.penalty)
    table = pd.DataFrame(rows, columns=["condition", "needs", "has", "met"])
    return table.assign(met=table["met"].map({True: "yes", False: "no"}))


def _list_departures(state: FitState) -> list[str]:
    """Name the ways in which the fit is not the estimator that the paper analyses."""
    options = state.estimator_input.options
    is_pearson = isinstance(options.method, Pearson) and not options.cluster_level
    departures = {
        "refit": state.estimate.is_refit,
        "joint fit": isinstance(state.estimate.start.lasso, JointGroupLasso),
        "weights": options.penalty_weights is not None or options.penalize_diagonal,
        "other correlation": not is_pearson,
        "missing values": is_pearson and state.estimator_input.covariance.pairwise_size is not None,
    }
    return [name for name, is_present in departures.items() if is_present]


def _list_sample_conditions(result: Guarantee, penalty: float) -> list[tuple[str, str, str, bool]]:
    nobs = f"{result.nobs:.6g}"
    required_penalty = f"{result.penalty:.3g}" if result.penalty < math.inf else "none at this n"
    has_required_penalty = math.isclose(penalty, result.penalty, rel_tol=0.01)
    selection_nobs = f"n > {result.required_nobs_selection:.2g}"
    return [
        ("Rows for Theorem 1", f"n > {result.required_nobs:.2g}", nobs, result.holds),
        ("Rows for Theorem 2", selection_nobs, nobs, result.holds_selection),
        ("Penalty", required_penalty, f"{penalty:.3g}", has_required_penalty),
    ]
