"""Samples that resemble the data, from a population in which a given graph is true."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._covariance.estimate import estimate_covariance
from .._covariance.latent_intervals import LatentIntervals
from .._covariance.methods import Counts, Pearson
from .._covariance.options import ModelOptions
from .._covariance.pearson import compute_residuals
from .._covariance.ranks import compute_normal_scores
from .._covariance.row_scales import compute_rescaled_residuals
from .._data.observations import Observations
from .._linalg.guarded import compute_eigenpairs, compute_gram_matrix
from .._linalg.precision import Precision
from .._models.estimator_input import EstimatorInput
from .._models.gaussian.refit import refit_graph
from .._solvers.records import SolverOptions
from .._utils.memory import require_matrix_memory, require_memory
from .count_samples import CountSampler
from .latent_values import LatentImputer
from .sign_flips import SignFlips, SpectralFlips, UnitFlips
from .simulation import draw_gaussian_input

_MIN_LEADING_EIGENVALUE = 3  # of the correlations; a smaller component has only a few variables
_CALIBRATION_STEP_COUNT = 12  # each costs about as much as a sample
_CALIBRATION_GAIN = 2  # above 1, since a fit absorbs part of any change in a norm
_MAX_NORM_RATIO = 1.5  # in one step; the ratio of two norms near zero is noise
# Peak memory, including the temporary copies.
_BYTES_PER_VALUE = 120
_BYTES_PER_MATRIX_ENTRY = 64


class WishartSampler(NamedTuple):
    """Draws the covariance of `nobs` Gaussian rows, whose own covariance is `root` squared."""

    root: np.ndarray
    nobs: float
    options: ModelOptions

    def draw_input(self, rng: np.random.Generator) -> EstimatorInput:
        """Draw one sample's covariance estimate."""
        return draw_gaussian_input(self.root, round(self.nobs), self.options, rng)


class RowSampler(NamedTuple):
    """Draws rows with the design, the missing values and the margins of the `observations`.

    Their latent values are `fitted` + E · `root`, where E is the whitened `residuals`, flipped and
    rescaled to `norms`. `sorted_values` has each column in ascending order, or is None if the
    method correlates the latent values themselves.
    """

    observations: Observations
    options: ModelOptions
    flips: SignFlips
    residuals: np.ndarray
    norms: np.ndarray
    root: np.ndarray
    fitted: np.ndarray
    sorted_values: np.ndarray | None

    def draw_input(self, rng: np.random.Generator) -> EstimatorInput:
        """Draw one sample, and estimate its covariance by the model's method."""
        values = self.fitted + self.flips.flip_signs(self.residuals, self.norms, rng) @ self.root
        values[np.isnan(self.observations.values)] = np.nan
        if self.sorted_values is not None:  # missing values are last in both orders
            np.put_along_axis(values, values.argsort(axis=0), self.sorted_values, axis=0)
        observations = self.observations._replace(values=values)
        return EstimatorInput.from_observations(observations, self.options)


NullSampler = WishartSampler | RowSampler | CountSampler


def build_null_sampler(
    estimator_input: EstimatorInput, precision: Precision, purpose: str, rng: np.random.Generator
) -> NullSampler:
    """Return a sampler for the population with this `precision`, on the correlation scale."""
    require_matrix_memory(estimator_input.size, _BYTES_PER_MATRIX_ENTRY, purpose)
    estimator_input = estimator_input.inference_input
    root, whitening = _compute_roots(precision)
    options = estimator_input.options
    if not estimator_input.is_from_rows:
        return WishartSampler(root, estimator_input.require_nobs(purpose), options)

    observations = estimator_input.build_resampling_rows(purpose)
    require_memory(_BYTES_PER_VALUE * observations.values.size, purpose, "Use fewer columns.")
    if isinstance(options.method, Counts):
        return CountSampler.from_input(estimator_input, root, purpose)
    flips = SpectralFlips() if estimator_input.is_series else UnitFlips(observations)
    if options.method.masks_values:  # flips would spread an outlier over its row and over time
        observations, method = options.method.prepare_jackknife(observations)
        options = options._replace(method=method)
    scores = options.method.compute_scores(observations)
    observations = options.method.prepare_observations(observations)
    values = np.where(np.isnan(scores), np.nan, observations.values)
    observations = observations._replace(values=values)
    if options.method.has_columnwise_scores and not options.method.is_latent:
        intervals = LatentIntervals.from_scores(scores)
        options = options._replace(method=Pearson())  # the samples are of transformed values
        sorted_values = None
    else:
        intervals = LatentIntervals.from_ranks(observations)
        sorted_values = np.sort(values, axis=0)
    imputer = LatentImputer(observations, options.center, flips, root, whitening)
    fitted, residuals = imputer.draw_latent_values(intervals, rng)
    target_norms = flips.compute_norms(residuals @ whitening)
    has_heavy_tails = sorted_values is None and estimator_input.variance_inflation.tail_factor > 1
    if has_heavy_tails or estimator_input.is_series:
        robust_input = _build_robust_input(
            observations._replace(values=residuals), options, estimator_input.is_series
        )
        solution, _ = refit_graph(robust_input, precision, SolverOptions())
        root, whitening = _compute_roots(solution.precision)
        fitted, residuals = np.array([fitted, residuals]) / robust_input.covariance.scale
    residuals = residuals @ whitening
    if estimator_input.is_series or observations.design.clusters is not None:
        rotation = _isolate_leading_components(root)
        residuals = residuals @ rotation
        root = rotation.T @ root
    norms = flips.compute_norms(residuals)
    sampler = RowSampler(
        observations, options, flips, residuals, norms, root, fitted, sorted_values
    )
    return _calibrate_norms(sampler, target_norms, precision, rng)


def _build_robust_input(
    observations: Observations, options: ModelOptions, is_series: bool
) -> EstimatorInput:
    """Return the covariance of complete rows, in which no row or frequency dominates.

    Pearson's fit follows a dominant one. Whitened by that fit, its signs would not be independent.
    """
    from scipy.fft import dct

    values, regressors, _ = observations
    residuals = compute_rescaled_residuals(values, regressors, options.center, observations.weights)
    if is_series:
        rows = residuals.get_unweighted_scores() * residuals.scale
        coefficients = dct(rows, axis=0, norm="ortho")
        residuals = compute_rescaled_residuals(coefficients, np.ones((len(rows), 1)), True, None)
    options = options._replace(method=Pearson())
    return EstimatorInput(estimate_covariance(observations, residuals, options), options, None)


def _compute_roots(precision: Precision) -> tuple[np.ndarray, np.ndarray]:
    """Return the square roots of the covariance and of the precision.

    Of all roots, the symmetric ones mix the columns least, and do not depend on their order.
    """
    eigenvalues, eigenvectors = compute_eigenpairs(precision.to_dense())
    root = compute_gram_matrix((eigenvectors * eigenvalues**-0.25).T)
    return root, compute_gram_matrix((eigenvectors * eigenvalues**0.25).T)


def _isolate_leading_components(root: np.ndarray) -> np.ndarray:
    """Return an orthogonal matrix with the leading principal components among its columns.

    Such a component enters most pairs' errors, and can be more dependent along the rows than the
    others. It retains that only if it is flipped as one column. Each Householder reflection
    exchanges it with the nearest axis, and leaves the other axes nearly as they were.
    """
    singular_values, components = compute_eigenpairs(root)
    rotation = np.eye(len(root))
    for component in components.T[singular_values**2 > _MIN_LEADING_EIGENVALUE][::-1]:
        normal = component @ rotation
        axis = np.abs(normal).argmax()
        normal[axis] += np.sign(normal[axis])
        rotation -= np.outer(rotation @ normal, 2 * normal / (normal @ normal))
    return rotation


def _calibrate_norms(
    sampler: RowSampler, target_norms: np.ndarray, graph: Precision, rng: np.random.Generator
) -> RowSampler:
    """Find the norms at which a sample's residuals, from its own fit, have the `target_norms`.

    A fit shrinks the residuals of whatever has high leverage: an outlier, a heavy weight, one of
    few clusters, a drift. Samples of those residuals would be shrunk twice. The equations are
    solved by Robbins and Monro's stochastic approximation.
    """
    options = sampler.options._replace(method=Pearson())
    regressors = sampler.observations.regressors
    weights = sampler.observations.weights
    norms = sampler.norms
    for step in range(1, _CALIBRATION_STEP_COUNT + 1):
        values = sampler.flips.flip_signs(sampler.residuals, norms, rng) @ sampler.root
        if sampler.sorted_values is not None:  # the data's norms are those of normal scores
            values = compute_normal_scores(sampler.fitted + values, weights)
        residuals = compute_residuals(values, regressors, options.center, weights)
        covariance = estimate_covariance(sampler.observations, residuals, options)
        solution, _ = refit_graph(EstimatorInput(covariance, options, None), graph, SolverOptions())
        _, whitening = _compute_roots(solution.precision)
        fitted_norms = sampler.flips.compute_norms(residuals.get_unweighted_scores() @ whitening)
        ratios = np.clip(target_norms / fitted_norms, 1 / _MAX_NORM_RATIO, _MAX_NORM_RATIO)
        norms = norms * ratios ** min(_CALIBRATION_GAIN / step, 1)
    return sampler._replace(norms=norms)
