"""Build the estimator that the arguments of `fit` stand for."""

from dataclasses import replace

from .._data.table import InputTable
from .._solvers.records import SolverOptions
from .._utils.text import format_value
from .._utils.validation import require_choice, require_count, require_number
from .gaussian.default_rule.rule import Auto
from .gaussian.estimates import Lasso, PrecisionEstimator
from .gaussian.rules.base import Rule
from .gaussian.rules.cross_validation import CV
from .gaussian.rules.ebic import EBIC
from .gaussian.rules.rate import Rate
from .gaussian.rules.stars import StARS
from .latent_factors.estimators import FactorLasso, FactorSearch

RULES: dict[str, type[Rule]] = {"auto": Auto, "ebic": EBIC, "cv": CV, "stars": StARS, "rate": Rate}


def build_estimator(
    penalty: object, solver: SolverOptions, table: InputTable | None = None
) -> PrecisionEstimator:
    """Read a number, a rule or a rule's name. CV's groups are matched to the rows of `table`."""
    if isinstance(penalty, str):
        if penalty.lower() not in RULES:
            raise ValueError(
                f"penalty must be a number or one of {format_value(list(RULES))}, not "
                f"{format_value(penalty)}."
            )
        penalty = RULES[penalty.lower()]()
    if isinstance(penalty, CV):
        penalty = align_fold_groups(penalty, table)
    if isinstance(penalty, Rule):
        return penalty.build_estimator(solver)
    return Lasso(require_number("penalty", penalty, at_least=0), solver)


def is_default_rule(penalty: object) -> bool:
    """Return whether `penalty` is `Auto` or its name."""
    return isinstance(penalty, Auto) or (isinstance(penalty, str) and penalty.lower() == "auto")


def align_fold_groups(rule: CV, table: InputTable | None) -> CV:
    """Replace the rule's groups by a code for each row of `table`."""
    if rule.groups is None or not table:
        return rule
    return replace(rule, groups=table.row_labels.encode_labels(rule.groups, "groups"))


def read_default_rule(penalty: object, purpose: str, second_penalty_name: str) -> Auto:
    """Read `Auto` or its name, for a `purpose` that has no other rule."""
    if not is_default_rule(penalty):
        raise ValueError(
            f"For {purpose}, penalty must be Auto, or a number together with "
            f"{second_penalty_name}; not {format_value(penalty)} alone."
        )
    return penalty if isinstance(penalty, Auto) else Auto()


def build_factor_estimator(
    penalty: object, hidden: object, hidden_penalty: object, solver: SolverOptions
) -> PrecisionEstimator:
    """Read the arguments of a fit with hidden factors."""
    require_choice("solver", solver.name, ("cd", "cvxpy"))
    if hidden_penalty is None:
        factor_count = None if hidden == "auto" else require_count("hidden", hidden, at_least=0)
        rule = read_default_rule(penalty, "hidden factors", "hidden_penalty")
        return FactorSearch(rule, factor_count, solver)
    if hidden is not None:
        raise ValueError(
            "Give hidden or hidden_penalty, not both: hidden_penalty sets the number of factors."
        )
    hidden_penalty = require_number("hidden_penalty", hidden_penalty, above=0)
    return FactorLasso(require_number("penalty", penalty, at_least=0), solver, hidden_penalty)
