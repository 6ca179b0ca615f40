"""The options of a model, and their validation."""

from typing import Any, NamedTuple

import numpy as np

from .._data.observations import Observations
from .._linalg.penalty_weights import WeightMatrix
from .._utils.text import format_argument, format_value
from .._utils.validation import require_choice
from .levels.layout import ClusterLevel
from .levels.serial import choose_min_lag
from .methods import Custom, Feature, Method
from .pearson import count_complete_pairs
from .registry import METHODS, format_methods_with

_MISSING_STRATEGIES = ("auto", "pairwise", "drop", "em", "raise")
# With fewer observed values than this for each regressor of a column, EM is slow and overfits.
_MIN_EM_ROWS_PER_REGRESSOR = 2


class ModelOptions(NamedTuple):
    """How observations become S, and how the penalty applies to it.

    If `chooses_method`, the default rule may replace `method`, which is then Pearson's.
    """

    method: Method = METHODS["pearson"]
    missing: str = "pairwise"
    center: bool = True
    standardize: bool = True
    penalty_weights: WeightMatrix | None = None
    penalize_diagonal: bool = False
    chooses_method: bool = False
    cluster_level: ClusterLevel | None = None  # None if the rows are pooled

    def require_pooled(self, purpose: str, remedy: str) -> None:
        """Raise ValueError if the model has a cluster level, to which `purpose` does not apply."""
        if self.cluster_level:
            level = format_argument("cluster_level", self.cluster_level.name)
            raise ValueError(f"{purpose} is not available with {level}. {remedy}")


def read_method(
    argument: Any, *, missing: str, center: bool, has_covariates: bool, has_weights: bool
) -> Method:
    """Return the method that `argument` stands for, if it supports the other options."""
    if isinstance(argument, Method):
        method = argument
    elif callable(argument):
        method = Custom(argument)
    else:
        require_choice("method", argument, ["auto", *METHODS])
        method = METHODS["pearson" if argument == "auto" else argument]
    require_choice("missing", missing, _MISSING_STRATEGIES)

    if missing == "em":
        remedy = f"Use {format_argument('missing', 'pairwise')}."
        _require_feature(method, Feature.EM, format_argument("missing", "em"), remedy)
    if has_covariates:
        remedy = "Make them variables instead."
        _require_feature(method, Feature.COVARIATES, "Regressing out covariates", remedy)
    if has_weights:
        _require_feature(method, Feature.WEIGHTS, "weights", "Apply them in your function.")
    if method.centering_reason and not center:
        raise ValueError(
            f"{format_argument('center', False)} has no meaning for "
            f"{format_argument('method', method.name)}, which {method.centering_reason}."
        )
    return method


def apply_cluster_level(
    options: ModelOptions, argument: Any, missing: str, observations: Observations
) -> ModelOptions:
    """Return the options with the level that `argument` names, if they support it."""
    if argument is not None:
        require_choice("cluster_level", argument, ("pooled", "within", "between"))
    if argument in (None, "pooled"):
        return options
    option = format_argument("cluster_level", argument)
    if observations.design.clusters is None:
        raise ValueError(f"{option} requires clusters: the subject or group of each row.")
    _require_feature(options.method, Feature.CLUSTER_LEVELS, option, "Use one of those.")
    if missing == "em" or not options.center:
        conflict = ("missing", "em") if missing == "em" else ("center", False)
        raise ValueError(f"{option} cannot be combined with {format_argument(*conflict)}.")
    min_lag = choose_min_lag(options.method.compute_scores(observations), observations)
    return options._replace(
        missing="pairwise" if missing == "auto" else missing,
        cluster_level=ClusterLevel(argument, min_lag),
        chooses_method=False,  # only Pearson's has the levels
    )


def _require_feature(method: Method, feature: Feature, option: str, remedy: str) -> None:
    if feature not in method.supports:
        raise ValueError(
            f"{option} works with {format_methods_with(feature)}, not "
            f"{format_value(method.name)}. {remedy}"
        )


def resolve_missing_strategy(missing: str, method: Method, observations: Observations) -> str:
    """Replace "auto" by "em" or "pairwise", once, so that every resample uses the same."""
    if missing != "auto":
        return missing
    values = observations.values
    has_missing = method.masks_values or method.masks_gross_errors or np.isnan(values.sum())
    if Feature.EM not in method.supports or not has_missing:
        return "pairwise"
    is_observed = ~np.isnan(values)
    regressor_count = values.shape[1] + observations.regressors.shape[1] - 1
    if is_observed.sum(axis=0).min() < _MIN_EM_ROWS_PER_REGRESSOR * regressor_count:
        return "pairwise"
    # A rare category can be predicted exactly by the other columns' imputed values.
    tie_counts = [np.sum(values == bound.reduce(values), axis=0) for bound in (np.fmin, np.fmax)]
    rare_counts = is_observed.sum(axis=0) - np.maximum(*tie_counts)
    if np.median(rare_counts) < regressor_count:
        return "pairwise"
    return "em" if count_complete_pairs(is_observed).all() else "pairwise"
