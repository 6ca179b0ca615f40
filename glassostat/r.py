"""Move data and results between Python and an R that runs inside it, through rpy2."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ._api.joint import JointFit
from ._api.network_result import NetworkResult
from ._api.temporal_fit import TemporalFit
from ._r_bridge.conversion import to_python, to_r_matrix, to_vector
from ._r_bridge.r_serialization import WRITE_IN_R, deserialize_vector, serialize_vector
from ._r_bridge.results import SAVED_CLASSES, convert_result, restore_result
from ._utils.embedded_r import call_r
from ._utils.language import use_language

__all__ = ["dataset", "from_r", "to_r"]

_LOAD_DATASET_IN_R = """function(name, package) {
  if (!nzchar(system.file(package = package))) return(list())
  environment <- new.env()
  suppressWarnings(utils::data(list = name, package = package, envir = environment))
  unname(mget(intersect(name, ls(environment)), environment))
}"""


def from_r(value: Any) -> Any:
    """Convert an rpy2 object, keeping NA, factors and names.

    A data frame, or a matrix with dimnames, becomes a DataFrame; a named list a dict; and an R
    fit a `Fit`. Integer and logical columns with NA get pandas's nullable types. SPSS's
    user-missing values, as haven reads them, become missing.
    """
    with TemporaryDirectory() as directory:  # rpy2 reads raw vectors only byte by byte
        path = Path(directory, "value.rds")
        call_r(WRITE_IN_R, value, str(path))
        vector = deserialize_vector(path.read_bytes())
    classes = vector and vector.attributes.get("class")
    if classes and SAVED_CLASSES & set(classes.items):
        return restore_result(to_python(vector))
    return to_python(vector)


def to_r(value: Any) -> Any:
    """Convert to an rpy2 object. A `Fit` becomes the S3 object that the R package returns.

    A DataFrame becomes a data frame, or a matrix if its rows and columns have the same labels.
    """
    if isinstance(value, NetworkResult | JointFit | TemporalFit):
        with use_language("r"):
            value = convert_result(value)
    elif hasattr(value, "columns") and value.columns.equals(value.index):
        value = to_r_matrix(value, value.columns)
    with TemporaryDirectory() as directory:
        path = Path(directory, "value.rds")
        path.write_bytes(serialize_vector(to_vector(value)))
        return call_r("readRDS", str(path))


def dataset(name: str, package: str) -> Any:
    """Load a data set of an installed R package, such as ``dataset("bfi", "psych")``."""
    matches = from_r(call_r(_LOAD_DATASET_IN_R, name, package))
    if not matches:
        raise ValueError(f"R has no data set {name!r} in an installed package {package!r}.")
    return matches[0]
