"""Open R fits of formats 1 and 2, which hold a model's arguments and its solution as lists.

Format 1 lacks the keys `most_levels`, `serial`, `left_out` and `fdr`.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._api.fit import Fit
from .._covariance.methods import Method, Polychoric
from .._covariance.ordinal import is_integer_scale
from .._data.table import InputTable
from .._linalg.precision import Precision
from .._models.gaussian.default_rule.rule import PrunedRefit
from .._models.gaussian.estimates import (
    Lasso,
    NoiseWeightedLasso,
    PenalizedEstimate,
    PrecisionEstimate,
    PrecisionEstimator,
    RefittedEstimate,
    RuleScores,
)
from .._models.gaussian.refit import Refit
from .._models.gaussian.rules.base import Rule
from .._models.gaussian.rules.cross_validation import CV
from .._solvers.records import Solution, SolverOptions
from .._storage.archive import report_damage
from .._storage.invariants import Dimensions
from .._storage.validation import validate_record
from .._utils.errors import ConvergenceWarning, DataWarning
from .arguments import build_model, build_penalty

LAST_LIST_FORMAT = 2
_FORMAT_1_MAX_ORDINAL_LEVELS = 7


@dataclass(frozen=True, eq=False)
class _IntegerPolychoric(Polychoric):
    """The method of formats 1 and 2, for which only an integer column can be a rating scale."""

    max_levels: int = _FORMAT_1_MAX_ORDINAL_LEVELS

    def bind_to_table(self, table: InputTable) -> Method:
        is_scale = [is_integer_scale(column, self.max_levels) for column in table.values.T]
        return Polychoric(table.names.isin(list(table.levels)) | is_scale)


def migrate_list_fit(stored: dict[str, Any]) -> Fit:
    """Build the model again, and give it the stored solution."""
    if "inputs" in stored and stored["inputs"] is None:
        raise ValueError("This fit's method is a Python function, which an R object cannot hold.")
    with report_damage("This result's state"):
        with warnings.catch_warnings():  # these were issued when the fit was made
            warnings.simplefilter("ignore", DataWarning)
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = build_model(_read_inputs(stored["inputs"]))
        estimate = _read_estimate(stored["state"], model.state.table)
        validate_record(estimate, Dimensions.from_root(model.state))
    return Fit(model, estimate, quiet=True)


def _read_inputs(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a model's arguments, such that its columns are read as they were when it was made."""
    inputs = dict(stored)
    max_levels = inputs.pop("most_levels", _FORMAT_1_MAX_ORDINAL_LEVELS)
    if inputs.get("method") == "polychoric":
        inputs["method"] = _IntegerPolychoric(max_levels=max_levels)
    covariates = inputs.get("covariates")
    if covariates is not None:
        text_names = [name for name in covariates if covariates[name].dtype.kind == "O"]
        inputs["covariates"] = covariates.astype(dict.fromkeys(text_names, "category"))
    return inputs


def _read_estimate(stored: dict[str, Any], table: InputTable | None) -> PrecisionEstimate:
    solver = SolverOptions(stored["solver"], stored["tol"], stored["max_iter"])
    rule = build_penalty(stored["rule"])
    if isinstance(rule, CV) and table:
        rule = _encode_rows(rule, table)
    lasso_class = NoiseWeightedLasso if stored["reweighted"] or isinstance(rule, Rule) else Lasso
    lasso = lasso_class(stored["penalty"], solver)
    estimator: PrecisionEstimator = lasso
    scores = None
    if isinstance(rule, Rule):
        estimator = rule.build_estimator(solver)
        scores = _read_scores(stored, rule)
    for prune in stored["refits"]:
        estimator = PrunedRefit(estimator) if prune else Refit(estimator)

    solution = _read_solution(stored["solution"])
    if stored["penalized"] is None:
        return PenalizedEstimate(estimator, solution, lasso, scores)
    start = PenalizedEstimate(estimator, _read_solution(stored["penalized"]), lasso, scores)
    return RefittedEstimate(estimator, solution, start, stored["ridge"], stored.get("left_out", 0))


def _encode_rows(rule: CV, table: InputTable) -> CV:
    """Return the rule as later formats store it: with splits as indices, and groups as codes."""
    groups = None if rule.groups is None else table.row_labels.encode_labels(rule.groups, "groups")
    splits = rule.get_explicit_splits(len(table.values))
    return replace(rule, folds=splits or rule.folds, groups=groups)


def _read_scores(stored: dict[str, Any], rule: Rule) -> RuleScores:
    return RuleScores(
        rule=rule,
        table={name: column.to_numpy() for name, column in stored["scores"].items()},
        criterion=stored["criterion"],
        constant_counts=None if stored["constant"] is None else np.atleast_1d(stored["constant"]),
        stop_reason=stored["cut_short"],
    )


def _read_solution(stored: dict[str, Any]) -> Solution:
    """Read Θ on the correlation scale, with both triangles and zero-based indices."""
    arrays = (np.atleast_1d(stored[key]) for key in ("diagonal", "rows", "columns", "values"))
    return Solution(
        precision=Precision(*arrays),
        logdet=stored["logdet"],
        trace=stored["trace"],
        penalty_term=stored["penalty_term"],
        duality_gap=stored["gap"],
        n_iter=stored["n_iter"],
    )
