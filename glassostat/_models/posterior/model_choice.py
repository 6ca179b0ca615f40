"""The observation model that a fit's method implies."""

from __future__ import annotations

import numpy as np

from ..._covariance.copula import Copula
from ..._covariance.counts.reads import convert_to_reads
from ..._covariance.estimate import compute_effective_size, compute_transformed_residuals
from ..._covariance.latent_intervals import LatentIntervals
from ..._covariance.probit import has_frequent_ties
from ..._data.observations import Observations
from ..._kernels.precision_moves import GaussianLikelihood
from ..._linalg.dense import is_semidefinite
from ..._linalg.guarded import compute_gram_matrix
from ..._utils.text import format_argument
from ..gaussian.state import format_bootstrap_call
from ..state import ModelState
from .count_model import CountModel
from .dependence import compute_dependence_factor
from .observation_models import (
    BoundedRowModel,
    CopulaModel,
    ObservationModel,
    RowDesign,
    ScatterModel,
    StudentModel,
)

PURPOSE = "Sampling the posterior"

_SINGULAR_TOL = 1e-9  # on the smallest eigenvalue of the correlation matrix
_RANK_TOL = 1e-10  # on a singular value of the standardised regressors, relative to the largest


def build_observation_model(state: ModelState) -> ObservationModel:
    """Return the model of the observations, with its latent values at their start."""
    estimator_input = state.estimator_input
    options = estimator_input.options
    if not estimator_input.is_from_rows or options.cluster_level:
        model = _build_matrix_model(state)
    elif options.method.name in _MODEL_BUILDERS:
        observations = estimator_input.require_observations(PURPOSE)
        model = _MODEL_BUILDERS[options.method.name](state, observations)
    else:
        raise ValueError(
            f"{PURPOSE} requires a model of the rows, which a custom function as method does not "
            f"give. Use a named one, such as {format_argument('method', 'pearson')}."
        )
    if not is_semidefinite(estimator_input.covariance.correlation.to_dense(), _SINGULAR_TOL):
        model.bound_diagonal()
    model.has_unit_variances = options.method.is_latent
    return model


def _build_matrix_model(state: ModelState) -> ObservationModel:
    """Treat S as that of Gaussian rows, as many as its effective sample size."""
    estimator_input = state.estimator_input
    nobs = estimator_input.require_nobs(PURPOSE)
    level = estimator_input.options.cluster_level
    if level and estimator_input.covariance.pairwise_size:
        raise ValueError(
            f"{PURPOSE} with {format_argument('cluster_level', level.name)} requires equally "
            "precise correlations, but missing values or unreliable cluster means make them "
            f"unequal. Use {format_bootstrap_call()}."
        )
    inflation = compute_dependence_factor(state, PURPOSE)
    inflation *= estimator_input.variance_inflation.tail_factor
    df = nobs / inflation
    scatter = df * estimator_input.covariance.correlation.to_dense()
    return ScatterModel(GaussianLikelihood(scatter, df), inflation)


def _build_gaussian_model(state: ModelState, observations: Observations) -> ObservationModel:
    """Take the method's residuals, in which any outlying values that it found are missing."""
    estimator_input = state.estimator_input
    residuals = compute_transformed_residuals(observations, estimator_input.options)
    scores = residuals.get_unweighted_scores() * residuals.scale / estimator_input.covariance.scale
    design = _build_design(state, include_tails=True)
    if np.isnan(scores).any():
        return BoundedRowModel(LatentIntervals.from_scores(scores), design)
    return ScatterModel(_compute_likelihood(scores, design), design.inflation)


def _has_dominant_row(observations: Observations) -> bool:
    """Return whether a row has over 1 / p of the weights, which makes a t's likelihood unbounded.

    A chain would give that row a factor of its own, so the rows keep the fit's scales instead.
    """
    weights = observations.weights
    return weights is not None and observations.values.shape[1] * weights.max() > weights.sum()


def _build_student_model(state: ModelState, observations: Observations) -> ObservationModel:
    if _has_dominant_row(observations):
        return _build_gaussian_model(state, observations)
    observations = state.estimator_input.options.method.prepare_observations(observations)
    scores = state.estimator_input.margins.standardize_rows(observations)
    design = _build_design(state, include_tails=False)
    return StudentModel(LatentIntervals.from_scores(scores), design)


def _build_copula_model(state: ModelState, observations: Observations) -> ObservationModel:
    method = state.estimator_input.options.method
    values = method.prepare_observations(observations).values
    intervals = LatentIntervals.from_ranks(observations._replace(values=values))
    model: ObservationModel
    if isinstance(method, Copula):  # it has few ties, and rescales the rows of normal scores
        if _has_dominant_row(observations):
            return _build_gaussian_model(state, observations)
        model = StudentModel(intervals, _build_design(state, include_tails=False))
        model.name = f"{StudentModel.name} of the normal scores"
        return model

    # Rare values inflate the fourth moments of the scores, but the model accounts for those.
    has_ties = any(has_frequent_ties(column) for column in values.T)
    design = _build_design(state, include_tails=not has_ties)
    if (intervals.lower < intervals.upper).any():
        return CopulaModel(values, intervals, design)
    model = ScatterModel(_compute_likelihood(intervals.start, design), design.inflation)
    model.name = CopulaModel.name
    return model


def _build_count_model(state: ModelState, observations: Observations) -> ObservationModel:
    design = _build_design(state, include_tails=False)
    reads = convert_to_reads(observations.values)
    return CountModel(reads, state.estimator_input.covariance.scale, design)


_MODEL_BUILDERS = {
    "pearson": _build_gaussian_model,
    "cellwise": _build_gaussian_model,
    "student_t": _build_student_model,
    "nonparanormal": _build_copula_model,
    "spearman": _build_copula_model,
    "kendall": _build_copula_model,
    "polychoric": _build_copula_model,
    "copula": _build_copula_model,
    "counts": _build_count_model,
}


def _compute_likelihood(scores: np.ndarray, design: RowDesign) -> GaussianLikelihood:
    weighted_scores = scores * np.sqrt(design.weights)[:, None]
    basis = design.regressors * np.sqrt(design.weights)
    residuals = weighted_scores - basis.T @ (basis @ weighted_scores)
    scatter = compute_gram_matrix(residuals) / design.inflation
    df = (len(scores) - len(basis)) / design.inflation
    return GaussianLikelihood(scatter, df)


def _build_design(state: ModelState, *, include_tails: bool) -> RowDesign:
    """Allow for weights, dependent rows and tails by the power of the likelihood."""
    estimator_input = state.estimator_input
    observations = estimator_input.require_observations(PURPOSE)
    n = len(observations.values)
    weights = np.ones(n) if observations.weights is None else observations.weights
    row_factor = compute_dependence_factor(state, PURPOSE)
    if include_tails:
        row_factor *= estimator_input.variance_inflation.tail_factor
    nobs = estimator_input.require_nobs(PURPOSE)
    effective_size = compute_effective_size(observations)
    inflation = row_factor * n / effective_size
    # The draws of latent values add noise that the power does not inflate, so the power must make
    # up for it, in proportion to the fraction of the information that is latent.
    latent_fraction = max(
        1 - (nobs + estimator_input.covariance.covariate_rank) / effective_size, 0
    )
    inflation += latent_fraction * (inflation - 1)
    regressors = _orthonormalize_regressors(observations, weights)
    return RowDesign(regressors, weights, inflation, max(nobs / row_factor, 1))


def _orthonormalize_regressors(observations: Observations, weights: np.ndarray) -> np.ndarray:
    """Return a basis of the regressors, shape (rank, n), that is orthonormal under the weights."""
    root_weights = np.sqrt(weights)[:, None]
    regressors = observations.regressors * root_weights
    if regressors.shape[1]:
        norms = np.linalg.norm(regressors, axis=0)
        vectors, values, _ = np.linalg.svd(regressors / np.where(norms, norms, 1), False)
        regressors = vectors[:, values > _RANK_TOL * values[0]]
    return np.ascontiguousarray((regressors / root_weights).T)
