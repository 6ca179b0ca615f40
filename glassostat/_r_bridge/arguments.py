"""R's arguments as Python's models and rules."""

from typing import Any

import numpy as np
import pandas as pd

from .._api.model import GraphicalModel
from .._models.factory import RULES


def read_model_options(inputs: dict[str, Any]) -> dict[str, Any]:
    """Convert R's arguments to those of a model, without any that are NULL."""
    options = {name: value for name, value in inputs.items() if value is not None}
    if "data" in options:
        number_rows_from_one(options["data"])
    return options


def number_rows_from_one(frame: pd.DataFrame) -> pd.DataFrame:
    """Shift default row labels in place, so that results and messages number rows as R does."""
    if isinstance(frame.index, pd.RangeIndex):
        frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame


def build_model(inputs: dict[str, Any]) -> GraphicalModel:
    """Build the model that R's arguments describe."""
    options = read_model_options(inputs)
    if "cov" in options:
        return GraphicalModel.from_covariance(options.pop("cov"), **options)
    return GraphicalModel(**options)


def build_penalty(penalty: Any) -> Any:
    """Read a number, a rule's name, or a list with a rule's name as `rule` and its arguments."""
    if not isinstance(penalty, dict):
        return penalty
    arguments = dict(penalty)
    if isinstance(arguments.get("folds"), list):
        arguments["folds"] = [
            [np.atleast_1d(fold[subset]).astype(int) - 1 for subset in ("train", "test")]
            for fold in arguments["folds"]
        ]
    return RULES[arguments.pop("rule")](**arguments)
