"""The mean of many subjects' lagged effects, free of the bias of centring short series.

A subject's coefficients deviate from the mean independently, with one variance for the lag-1
autoregressions and one for all others. The estimating equations are those of generalised least
squares, less their expectation under the fitted dynamics. Standard errors treat subjects as units.
"""

from __future__ import annotations

import numpy as np

from ..._linalg.guarded import compute_eigenpairs, invert_matrix
from ..pair_estimates.resampled import moderate_variances
from .dynamics import compute_spectral_radius, limit_spectral_radius
from .effects import Effects
from .subject_moments import MIN_LEVERAGE_COMPLEMENT, SubjectMoments

_MAX_ITER = 200  # each step reduces the error by a factor of about 2 / (rows per subject)
_CONVERGENCE_TOL = 1e-7  # on standardised coefficients
# Where the solution vanishes the feedback has a gain of 1, and its sum is unbounded. The equations
# are quadratic there, which limits the amplification to about this for a standard error of 0.03.
_MAX_FEEDBACK_STEPS = 5
_FEEDBACK_TOL = 1e-3  # relative to the influences
_DIFFERENCE_STEP = 1e-5  # the largest change of a coefficient, in the derivative of the bias
_MIN_VARIANCE_FRACTION = 0.5  # of a residual variance, that is kept for the innovations
# The weight of the model's variances, in subjects. Correlated columns make the ratios to them agree
# more than their accuracy warrants.
_MAX_PRIOR_DF = 5


class RandomEffects:
    """The weighted equations, for two variances of the standardised coefficients between subjects.

    Every coefficient has `shared_variance`, which in the eigenvectors of a subject's XᵀX and of the
    innovations' covariance weights each score on its own. A lag-1 autoregression also has
    `extra_variance`: a change of rank p, which Woodbury's identity applies. The weights must
    allow for correlated innovations, or differences between subjects would bias the mean.
    """

    def __init__(
        self,
        moments: SubjectMoments,
        start: np.ndarray,
        shared_variance: float = 0,
        extra_variance: float = 0,
    ) -> None:
        k, p = start.shape
        self._variances = shared_variance + extra_variance * np.eye(k, p)
        # A subject's residuals from the mean coefficients also contain its deviation from them.
        diagonals = moments.grams.diagonal(axis1=1, axis2=2)
        added_sums = (diagonals @ self._variances).mean(axis=1)
        covariance = moments.pool_subjects(np.ones(len(diagonals))).compute_residual_covariances(
            start
        )[0]
        totals, self._outcome_axes = compute_eigenpairs(covariance)
        noises = np.maximum(
            totals - added_sums.sum() / moments.df.sum(), _MIN_VARIANCE_FRACTION * totals
        )
        fractions = 1 / (1 + added_sums / np.maximum(moments.df, 1) / noises.mean())
        self.moments = moments._replace(gap_weights=moments.gap_weights * fractions[:, None])

        eigenvalues, self._predictor_axes = compute_eigenpairs(moments.grams)
        eigenvalues = np.maximum(eigenvalues, 0)[:, :, None]
        self._weights = 1 / (noises + shared_variance * eigenvalues)
        informations = eigenvalues * self._weights
        hessians = np.empty((p, k, k))
        own_hessians = np.zeros((len(diagonals), p, p))  # of each subject's autoregressions
        for index, axis in enumerate(self._outcome_axes.T):
            scaled_axes = self._predictor_axes * informations[:, None, :, index]
            grams = scaled_axes @ self._predictor_axes.swapaxes(1, 2)
            hessians[index] = grams.sum(axis=0)
            own_hessians += np.outer(axis, axis) * grams[:, :p, :p]
        self._inverse_hessians = invert_matrix(hessians)
        reductions = invert_matrix(np.eye(p) + extra_variance * own_hessians)
        self._own_covariances = extra_variance * reductions
        # What `extra_variance` adds to the inverse Hessian; exactly so if all XᵀX are equal.
        self._own_inverse = invert_matrix(np.sum(reductions @ own_hessians, axis=0))
        self._own_inverse -= invert_matrix(own_hessians.sum(axis=0))
        information = self._predictor_axes**2 @ informations @ self._outcome_axes.T**2
        self._information = information / (1 + extra_variance * np.eye(k, p) * information)

    def solve_equations(self) -> tuple[np.ndarray, bool]:
        """Return the mean coefficients, and whether the equations have a stationary solution.

        Short and persistent series may have none. The estimate is then the iterate that comes
        nearest to solving them, on the path from least squares. The smallest step is at the point
        where the solution vanishes, so a small change of the data changes the estimate little.
        """
        coefficients = best = self.moments.solve_least_squares()
        min_step_norm = np.inf
        for _ in range(_MAX_ITER):
            step = self._apply_inverse(self._weight_scores(coefficients).sum(axis=0))
            step_norm = float(np.linalg.norm(step))
            coefficients = coefficients + step
            if step_norm < _CONVERGENCE_TOL:
                return coefficients, True
            if step_norm < min_step_norm:
                best = coefficients
                min_step_norm = step_norm
            if compute_spectral_radius(coefficients) >= 1:
                break
        return limit_spectral_radius(best), False

    def predict_deviations(self, coefficients: np.ndarray) -> np.ndarray:
        """Return each subject's expected deviation from `coefficients`, given its rows."""
        return self._variances * self._weight_scores(coefficients)

    def estimate_effects(self, coefficients: np.ndarray) -> Effects:
        """Correct a solution by the jackknife over subjects, and add its sandwich errors.

        Small variances are raised towards a multiple of the model's, which helps with few subjects.
        Large ones are kept, since they may come from an extreme subject who moved the estimate.
        """
        k, p = coefficients.shape
        influences = self.compute_influences(coefficients)
        leverages = self._information / self._information.sum(axis=0)
        complements = np.maximum(1 - leverages, MIN_LEVERAGE_COMPLEMENT)
        variances = np.sum(influences**2 / complements, axis=0)

        covariances = self.moments.compute_residual_covariances(coefficients)
        contributions = leverages * covariances.diagonal(axis1=1, axis2=2)[:, None]
        model_variances = (
            self._inverse_hessians.diagonal(axis1=1, axis2=2).T @ self._outcome_axes.T**2
        )
        model_variances += np.eye(k, p) * self._own_inverse.diagonal()
        # Kish's count of subjects, since an item that few subjects vary has few units.
        unit_counts = contributions.sum(axis=0) ** 2 / np.sum(contributions**2, axis=0)
        df = np.maximum(unit_counts - 1, 1)
        is_autoregression = np.eye(k, p, dtype=bool)
        for is_member in (is_autoregression, ~is_autoregression):
            if is_member.any():
                ratios = variances[is_member] / model_variances[is_member]
                typical_df = float(np.median(df[is_member]))
                moderated, moderated_df = moderate_variances(ratios, typical_df, _MAX_PRIOR_DF)
                variances[is_member] = np.maximum(moderated, ratios) * model_variances[is_member]
                df[is_member] += moderated_df - typical_df

        # To second order, the jackknife's bias is from each subject's Hessian times its influence.
        # The leverages remove the part that reflects only the subject's size.
        curvature = self._apply_inverse(
            self._apply_weights(self.moments.grams @ influences).sum(axis=0)
        )
        curvature -= np.tensordot(leverages.mean(axis=(1, 2)), influences, 1)
        return Effects(coefficients + curvature, np.sqrt(variances), df)

    def _weight_scores(self, coefficients: np.ndarray) -> np.ndarray:
        return self._apply_weights(self.moments.compute_scores(coefficients))

    def _apply_weights(self, scores: np.ndarray) -> np.ndarray:
        """Weight each subject's `scores`, shape (n_subjects, k, p)."""
        weighted = self._apply_shared_weights(scores)
        if not self._own_covariances.any():
            return weighted
        deviations = np.einsum("sij,sjj->si", self._own_covariances, weighted[:, : scores.shape[2]])
        explained = self.moments.grams[:, :, : scores.shape[2]] * deviations[:, None]
        return weighted - self._apply_shared_weights(explained)

    def _apply_shared_weights(self, scores: np.ndarray) -> np.ndarray:
        rotated = self._predictor_axes.swapaxes(1, 2) @ scores @ self._outcome_axes
        return self._predictor_axes @ (rotated * self._weights) @ self._outcome_axes.T

    def _apply_inverse(self, scores: np.ndarray) -> np.ndarray:
        """Apply the inverse Hessian to weighted `scores`, shape (..., k, p)."""
        k, p = scores.shape[-2:]
        rotated = (scores @ self._outcome_axes).reshape(-1, k, p).transpose(2, 1, 0)
        steps = (self._inverse_hessians @ rotated).transpose(2, 1, 0).reshape(scores.shape)
        own_steps = scores.diagonal(axis1=-2, axis2=-1) @ self._own_inverse
        return steps @ self._outcome_axes.T + np.eye(k, p) * own_steps[..., None, :]

    def compute_influences(self, coefficients: np.ndarray) -> np.ndarray:
        """Return each subject's effect on a solution, including that on the bias correction."""
        influences = self._apply_inverse(self._weight_scores(coefficients))
        traces = np.trace(self.moments.grams, axis1=1, axis2=2)
        weights = self._information.sum(axis=(1, 2)) / np.where(traces, traces, 1)
        pooled = self.moments.pool_subjects(weights)
        inverse_gram = invert_matrix(pooled.grams[0])
        change = total = influences
        for _ in range(_MAX_FEEDBACK_STEPS):
            step = _DIFFERENCE_STEP / np.abs(change).max()
            points = np.concatenate([coefficients[None], coefficients + step * change])
            biases = pooled.compute_bias(points)
            feedback = inverse_gram @ (biases[1:] - biases[0]) / step
            # The gain exceeds 1 only beyond the point where the solution vanishes.
            change = feedback / max(np.linalg.norm(feedback) / np.linalg.norm(change), 1)
            total = total + change
            if np.abs(change).max() <= _FEEDBACK_TOL * np.abs(influences).max():
                break
        return total
