"""The state of a Gaussian fit."""

from dataclasses import dataclass

import numpy as np

from ..._linalg.guarded import compute_gram_matrix
from ..._linalg.precision import Precision
from ..._utils.language import select_wording
from ..state import ResultState
from .estimates import PrecisionEstimate


@dataclass(frozen=True, eq=False, kw_only=True)
class FitState(ResultState):
    """A result whose estimate is a precision matrix."""

    estimate: PrecisionEstimate

    @property
    def precision(self) -> Precision:
        """Θ on the correlation scale."""
        return self.estimate.solution.precision

    @property
    def precision_in_units(self) -> Precision:
        """Θ in the data's units."""
        return self.precision.to_data_units(self.estimator_input.covariance.scale)

    def compute_precision_matrix(self) -> np.ndarray:
        """Return the dense precision matrix of the observed variables, in the data's units."""
        matrix = self.estimate.solution.compute_observed_precision()
        scale = self.estimator_input.covariance.scale
        matrix /= np.outer(scale, scale)
        return matrix

    def compute_partial_correlations(self) -> np.ndarray:
        """Return the dense matrix of partial correlations, with ones on the diagonal."""
        theta = self.precision
        values = theta.compute_partial_correlations()
        return theta._replace(diagonal=np.ones(len(theta.diagonal)), values=values).to_dense()

    def compute_location(self) -> np.ndarray:
        """Return the mean. It is zero without centring, from a matrix, and on a latent scale."""
        estimator_input = self.estimator_input
        method = estimator_input.options.method
        if method.keeps_units:
            return estimator_input.margins.mean_regressors @ estimator_input.covariance.coefficients
        return np.zeros(len(self.names)) if method.is_latent else estimator_input.margins.location

    def compute_covariance(self) -> np.ndarray:
        """Return the fitted covariance of the observed variables, in the data's units."""
        matrix = self.precision.compute_inverse()
        loadings = self.estimate.solution.loadings
        if loadings is not None:
            matrix += compute_gram_matrix(loadings.T)
        scale = self.estimator_input.covariance.scale
        matrix *= np.outer(scale, scale)
        return matrix

    def require_no_factors(self, purpose: str) -> None:
        """Raise if the fit has hidden factors, to which the `purpose` does not apply."""
        if self.estimate.solution.n_hidden:
            raise ValueError(
                f"{purpose} does not apply to a fit with hidden factors; see "
                f"{format_bootstrap_call()}."
            )


def format_bootstrap_call() -> str:
    """Return the call that messages recommend where intervals and bounds do not apply."""
    return select_wording(python="fit.bootstrap()", r="bootstrap_network(fit)")
