"""Open a saved result."""

import os
from typing import Any

from .._models.gaussian.estimates import PrecisionEstimate
from .._models.joint.state import JointState
from .._models.neighborhoods.estimator import NeighborhoodEstimate
from .._models.posterior.estimate import PosteriorEstimate
from .._models.temporal.state import TemporalState
from .._storage.archive import read_archive, report_damage
from .._storage.results import restore_state
from .fit import Fit
from .joint import JointFit
from .model import GraphicalModel
from .neighborhoods import Neighborhoods
from .network_result import NetworkResult
from .posterior import Posterior
from .temporal_fit import TemporalFit

_RESULT_CLASSES: dict[type, type[Any]] = {
    PosteriorEstimate: Posterior,  # before its parent class
    PrecisionEstimate: Fit,
    NeighborhoodEstimate: Neighborhoods,
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a result, such as a `Fit` or a `Posterior`, that `save`, or R's `save_fit`, wrote.

    Opening it runs no code, and takes memory in proportion to the file's size.

    Raises
    ------
    ValueError
        If the file is truncated, damaged or edited, or is from a newer glassostat.
    """
    with open(os.path.expanduser(path), "rb") as file:
        return build_result(read_archive(file, str(path)), str(path))


def build_result(
    stored: Any, source_name: str
) -> NetworkResult | JointFit | Posterior | TemporalFit:
    """Return the result that an archive held. Its warnings were issued when it was estimated."""
    with report_damage(source_name):
        state = restore_state(stored, source_name)
    if isinstance(state, JointState):
        return JointFit(state)
    if isinstance(state, TemporalState):
        return TemporalFit(state)
    result_class = next(
        result_class
        for estimate_class, result_class in _RESULT_CLASSES.items()
        if isinstance(state.estimate, estimate_class)
    )
    return result_class(GraphicalModel.from_state(state.model), state.estimate, quiet=True)
