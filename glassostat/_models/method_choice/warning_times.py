"""Which warnings a model issues when it is built, and which wait until the method is known."""

from ..._diagnostics.checks import DominantRow
from ..._diagnostics.covariance import describe_missing_values
from ..._diagnostics.method_choice import UniformRows
from ..._diagnostics.row_effects import RowMultiplier
from ..._utils.diagnostic import Diagnostic
from ..state import ModelState

_METHOD_DEPENDENT_KINDS = (DominantRow, RowMultiplier, UniformRows)


def select_deferred_diagnostics(state: ModelState) -> list[Diagnostic]:
    """Return the findings that a fit reports, because the choice of the method decides them."""
    deferred = [item for item in state.diagnostics if isinstance(item, _METHOD_DEPENDENT_KINDS)]
    if state.estimator_input.options.chooses_method:
        return list(deferred)
    if state.has_chosen_method:  # S was estimated again, after the model had reported on its own
        return [*deferred, *describe_missing_values(state.estimator_input.covariance)]
    return []


def select_immediate_diagnostics(state: ModelState) -> list[Diagnostic]:
    """Return the findings that a new model reports."""
    deferred = select_deferred_diagnostics(state)
    immediate = [item for item in state.diagnostics if all(item is not other for other in deferred)]
    return [*immediate, *describe_missing_values(state.estimator_input.covariance)]
