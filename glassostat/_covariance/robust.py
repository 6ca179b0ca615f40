"""The methods that resist heavy tails and outliers, in the data's own units."""

import numpy as np

from .._data.observations import Observations
from .._data.table import InputTable
from .gross_errors import has_gross_errors
from .methods import Method, Pearson
from .outlying_cells import find_outlying_cells
from .pearson import Residuals, compute_residuals
from .row_scales import compute_rescaled_residuals


class StudentT(Method):
    """The scatter of a multivariate t, without rows that are outliers even under that t."""

    name = "student_t"
    has_columnwise_scores = False

    def bind_to_table(self, table: InputTable) -> Method:
        return StudentT(masks_gross_errors=has_gross_errors(table.values, include_rows=False))

    def compute_residuals(self, observations: Observations, center: bool) -> Residuals:
        values, regressors, _ = self.prepare_observations(observations)
        return compute_rescaled_residuals(values, regressors, center, observations.weights)


class Cellwise(Method):
    """Pearson's correlation, with single outlying values treated as missing."""

    name = "cellwise"
    has_columnwise_scores = False
    masks_values = True

    def compute_residuals(self, observations: Observations, center: bool) -> Residuals:
        values, regressors, _ = _mask_outlying_cells(observations)
        return compute_residuals(values, regressors, center, observations.weights)

    def prepare_jackknife(self, observations: Observations) -> tuple[Observations, Method]:
        return _mask_outlying_cells(observations), Pearson()


def _mask_outlying_cells(observations: Observations) -> Observations:
    values, regressors, _ = observations
    is_outlier = find_outlying_cells(values, regressors, observations.weights)
    return observations._replace(values=np.where(is_outlier, np.nan, values))
