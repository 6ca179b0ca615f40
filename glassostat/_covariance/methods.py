"""The methods that estimate correlations, and the features that each supports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from .._data.observations import Observations
from .._data.table import InputTable
from .._kernels.matrices import to_correlation
from .._linalg.correlation import Correlation, DenseCorrelation
from .._utils.diagnostic import Diagnostic
from .._utils.errors import EstimationError
from .._utils.text import format_argument, format_names
from .count_transform import CountTransform
from .counts.moments import estimate_latent_covariance
from .counts.normalization import fit_count_margins
from .counts.reads import LogAbundanceScale, require_abundances
from .em import EMProgress
from .gross_errors import find_separated_values
from .kendall import compute_kendall_correlations
from .ordinal import find_imputed_means, is_rating_scale
from .pearson import Residuals, compute_residuals, correlate_residuals
from .polychoric import MAX_UNMERGED_LEVELS, compute_polychoric_correlations
from .probit import correlate_given_covariates, has_frequent_ties
from .ranks import compute_normal_scores, compute_ranks
from .transforms import IdentityTransform, NormalScoreTransform, Transform


class Feature(Flag):
    """An option or an analysis that only some methods support."""

    COVARIATES = auto()
    EM = auto()
    WEIGHTS = auto()
    BOUNDS = auto()
    DENSITY = auto()
    CLUSTER_LEVELS = auto()


class CorrelationResult(NamedTuple):
    """A method's result. `inflation` is each variable's factor in the null variance, if any."""

    correlation: Correlation
    scale: np.ndarray
    inflation: np.ndarray | None = None
    progress: EMProgress | None = None


@dataclass(frozen=True, eq=False)
class Method:
    """The product-moment correlation of transformed columns. Subclasses override what differs.

    A subclass's fields are its parameters. It holds no observations, so resamples can reuse it.
    If `masks_gross_errors`, values that are separated from their column are treated as missing.
    """

    name: ClassVar[str]
    supports: ClassVar[Feature] = ~Feature.CLUSTER_LEVELS  # a method must opt in to those
    is_latent: ClassVar[bool] = False  # S is the correlation of latent Gaussians
    keeps_units: ClassVar[bool] = False  # a latent S gets the columns' standard deviations
    is_product_moment: ClassVar[bool] = True  # S is the cross-product of the scores
    # Those scores are a transform of each value, which does not depend on the rest of its row.
    has_columnwise_scores: ClassVar[bool] = True
    masks_values: ClassVar[bool] = False  # it treats some observed values as missing
    has_interval_likelihood: ClassVar[bool] = False  # a tied value has an interval's probability
    ranks_residuals: ClassVar[bool] = False  # covariates add to the values, not the latent ones
    accepts_residuals: ClassVar[bool] = True  # it is also defined for centred values

    masks_gross_errors: bool = field(default=False, kw_only=True)

    @property
    def centering_reason(self) -> str | None:
        """What the method does that rules out uncentred columns, or None if it allows them."""
        return "uses ranks" if self.is_latent else None

    @property
    def has_score_variance(self) -> bool:
        """Whether S varies as the scores' cross-products do, so that their tails matter."""
        return True

    def bind_to_table(self, table: InputTable) -> Method:
        """Return the method with the parameters that it derives once from the whole table."""
        return self

    def prepare_observations(self, observations: Observations) -> Observations:
        """Return the values that are transformed, with NaN for any that are not measurements."""
        if not self.masks_gross_errors:
            return observations
        is_error = find_separated_values(observations)
        return observations._replace(values=np.where(is_error, np.nan, observations.values))

    def fit_transform(self, observations: Observations) -> Transform:
        """Return the transform, fitted to the observations, that also applies to new rows."""
        if self.is_latent:
            values = self.prepare_observations(observations).values
            return NormalScoreTransform.from_values(values, observations.weights)
        return IdentityTransform()

    def compute_scores(self, observations: Observations) -> np.ndarray:
        """Return the (n, p) array from which the means and covariates are regressed out."""
        values = self.prepare_observations(observations).values
        if self.is_latent:  # the exact scores, which the transform only approximates
            return compute_normal_scores(values, observations.weights)
        return self.fit_transform(observations).apply(values)

    def compute_residuals(self, observations: Observations, center: bool) -> Residuals:
        """Return the standardised residuals of the scores."""
        scores = self.compute_scores(observations)
        return compute_residuals(scores, observations.regressors, center, observations.weights)

    def compute_correlations(
        self, observations: Observations, residuals: Residuals
    ) -> CorrelationResult:
        """Correlate the observations, given the `residuals` of their scores."""
        return CorrelationResult(correlate_residuals(residuals), residuals.scale)

    def prepare_jackknife(self, observations: Observations) -> tuple[Observations, Method]:
        """Return rows and a method for the same S, without thresholds or shrinkage."""
        if not self.masks_gross_errors:
            return observations, self
        return self.prepare_observations(observations), replace(self, masks_gross_errors=False)

    def find_fixed_margins(self, values: np.ndarray) -> np.ndarray:
        """Mark the columns that cannot be replaced by their standardised residuals."""
        return np.zeros(values.shape[1], bool)

    def describe_columns(self, names: pd.Index) -> list[Diagnostic]:
        """Report any choice that the method made about the columns."""
        return []


class Pearson(Method):
    """The correlation of the values as they are."""

    name = "pearson"
    supports = ~Feature(0)


class Nonparanormal(Method):
    """The correlation of normal scores."""

    name = "nonparanormal"
    supports = ~Feature.BOUNDS
    is_latent = True


class RankMethod(Method, ABC):
    """A latent correlation, estimated pair by pair. Covariates act on the latent variables."""

    supports = Feature.COVARIATES | Feature.WEIGHTS | Feature.DENSITY
    is_latent = True
    is_product_moment = False
    has_columnwise_scores = False

    @abstractmethod
    def correlate_pairwise(
        self, values: np.ndarray, residuals: Residuals
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the correlations of the values, and each variable's variance inflation."""

    def find_fixed_margins(self, values: np.ndarray) -> np.ndarray:
        return np.array([has_frequent_ties(column) for column in values.T])

    def compute_correlations(
        self, observations: Observations, residuals: Residuals
    ) -> CorrelationResult:
        if not residuals.covariate_rank:
            matrix, inflation = self.correlate_pairwise(observations.values, residuals)
        elif (has_ties := self.find_fixed_margins(observations.values)).any():
            matrix, inflation = correlate_given_covariates(observations, has_ties, residuals)
        else:
            scores = residuals.get_unweighted_scores()
            matrix, inflation = self.correlate_pairwise(scores, residuals)
        return CorrelationResult(DenseCorrelation(matrix), residuals.scale, inflation)


class RankCorrelation(RankMethod, ABC):
    """A function of the ranks, which without covariates are its scores."""

    def compute_scores(self, observations: Observations) -> np.ndarray:
        if observations.regressors.shape[1] > 1:
            return super().compute_scores(observations)
        return compute_ranks(observations.values, observations.weights)


class Spearman(RankCorrelation):
    """2·sin(πρ/6), for Spearman's ρ."""

    name = "spearman"

    def correlate_pairwise(
        self, values: np.ndarray, residuals: Residuals
    ) -> tuple[np.ndarray, np.ndarray]:
        if residuals.covariate_rank:  # without covariates, the residuals are already of ranks
            ranks = compute_ranks(values, residuals.weights)
            residuals = compute_residuals(ranks, np.ones((len(values), 1)), True, residuals.weights)
        matrix = 2 * np.sin(np.pi / 6 * correlate_residuals(residuals).to_dense())
        np.fill_diagonal(matrix, 1)
        return matrix, np.full(len(matrix), np.pi / 3)


class Kendall(RankCorrelation):
    """sin(πτ/2), for Kendall's τ."""

    name = "kendall"

    def correlate_pairwise(
        self, values: np.ndarray, residuals: Residuals
    ) -> tuple[np.ndarray, np.ndarray]:
        return compute_kendall_correlations(values, residuals.weights)


@dataclass(frozen=True)
class OrdinalColumns(Diagnostic):
    """The columns that the polychoric method treats as ordinal, and as continuous."""

    ordinal_names: list[Any]
    continuous_names: list[Any]

    def format_message(self) -> str:
        if not self.continuous_names:
            return "Every column is taken as ordinal."
        return (
            f"Taken as ordinal: {format_names(self.ordinal_names) or 'none'}. "
            f"Taken as continuous: {format_names(self.continuous_names)}."
        )


@dataclass(frozen=True)
class ImputedMeans(Diagnostic):
    """The ordinal columns in which the polychoric method treats an imputed mean as missing."""

    names: list[Any]

    def format_message(self) -> str:
        return (
            f"In {format_names(self.names)}, values that equal the column's mean and lie between "
            "its levels are taken as imputed, and the correlations treat them as missing."
        )


@dataclass(frozen=True, eq=False)
class Polychoric(RankMethod):
    """Polychoric correlations between ordinal columns, and polyserial ones with the others.

    `imputed_means` has each column's value that stands for a missing one, or NaN. It is None if no
    column has one. As a category, such a value would attenuate the correlations.
    """

    name = "polychoric"
    supports = Feature.COVARIATES | Feature.WEIGHTS
    max_table_levels: ClassVar[int] = MAX_UNMERGED_LEVELS  # in a contingency table

    is_ordinal: np.ndarray | bool = True
    imputed_means: np.ndarray | None = None

    @property
    def has_score_variance(self) -> bool:
        return False

    def bind_to_table(self, table: InputTable) -> Method:
        columns = table.values.T
        is_ordinal = table.names.isin(list(table.levels)) | [is_rating_scale(c) for c in columns]
        return Polychoric(is_ordinal, find_imputed_means(table.values, is_ordinal))

    def compute_scores(self, observations: Observations) -> np.ndarray:
        return self.prepare_observations(observations).values

    def compute_correlations(
        self, observations: Observations, residuals: Residuals
    ) -> CorrelationResult:
        return super().compute_correlations(self.prepare_observations(observations), residuals)

    def correlate_pairwise(
        self, values: np.ndarray, residuals: Residuals
    ) -> tuple[np.ndarray, np.ndarray]:
        is_ordinal = np.asarray(self.is_ordinal)
        return compute_polychoric_correlations(values, is_ordinal, residuals, self.max_table_levels)

    def find_fixed_margins(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.is_ordinal)

    def describe_columns(self, names: pd.Index) -> list[Diagnostic]:
        is_ordinal = np.asarray(self.is_ordinal)
        ordinal_columns = OrdinalColumns(list(names[is_ordinal]), list(names[~is_ordinal]))
        if self.imputed_means is None:
            return [ordinal_columns]
        return [ordinal_columns, ImputedMeans(list(names[~np.isnan(self.imputed_means)]))]

    def prepare_observations(self, observations: Observations) -> Observations:
        observations = super().prepare_observations(observations)
        if self.imputed_means is None:
            return observations
        is_imputed = observations.values == self.imputed_means
        return observations._replace(values=np.where(is_imputed, np.nan, observations.values))


class Counts(Method):
    """The covariance of log abundances: Poisson log-normal, with a free effect for each row."""

    name = "counts"
    supports = Feature.COVARIATES | Feature.WEIGHTS | Feature.DENSITY | Feature.BOUNDS
    is_product_moment = False
    has_columnwise_scores = False
    accepts_residuals = False
    centering_reason = "fits each column's mean abundance"
    # A correlation is corrected for sampling noise only until its standard error reaches this. The
    # limit ceases to apply as the rows grow.
    max_standard_error: ClassVar[float] = 0.3

    def bind_to_table(self, table: InputTable) -> Method:
        require_abundances(table.values, table.names)
        return self

    def fit_transform(self, observations: Observations) -> Transform:
        return CountTransform.from_values(observations.values)

    def compute_scores(self, observations: Observations) -> np.ndarray:
        return self.compute_residuals(observations, True).get_unweighted_scores()

    def compute_residuals(self, observations: Observations, center: bool) -> Residuals:
        fit = fit_count_margins(observations)
        # A row without reads is missing, and a column without reads is constant.
        is_missing = np.isnan(observations.values) | ~fit.is_observed.any(axis=1, keepdims=True)
        scores = np.where(is_missing, np.nan, fit.scores)
        residuals = compute_residuals(scores, observations.regressors, True, observations.weights)
        return residuals._replace(coefficients=fit.coefficients, count_fit=fit)

    def compute_correlations(
        self, observations: Observations, residuals: Residuals
    ) -> CorrelationResult:
        assert residuals.count_fit
        matrix, scale, inflation = estimate_latent_covariance(
            residuals.count_fit,
            residuals.weights,
            residuals.covariate_rank,
            self.max_standard_error,
        )
        return CorrelationResult(DenseCorrelation(matrix), scale, inflation)

    def prepare_jackknife(self, observations: Observations) -> tuple[Observations, Method]:
        return observations, _UnshrunkCounts()

    def find_fixed_margins(self, values: np.ndarray) -> np.ndarray:
        return np.ones(values.shape[1], bool)

    def describe_columns(self, names: pd.Index) -> list[Diagnostic]:
        return [LogAbundanceScale(len(names))]


class _UnshrunkCounts(Counts):
    """Corrects every correlation that the rows can bound. Intervals would miss a shrunk one."""

    max_standard_error = 1.0


@dataclass(frozen=True, eq=False)
class Custom(Method):
    """The caller's `function`, which is None after loading.

    It receives a copy of the rows: a DataFrame with the columns `names`, or else an array.
    """

    name = "custom"
    supports = Feature.DENSITY
    is_product_moment = False
    has_columnwise_scores = False
    has_score_variance = False

    function: Callable[[Any], Any] | None = None
    names: pd.Index | None = None

    def bind_to_table(self, table: InputTable) -> Method:
        return Custom(self.function, None if table.from_array else table.names)

    def compute_correlations(
        self, observations: Observations, residuals: Residuals
    ) -> CorrelationResult:
        if self.function is None:
            raise ValueError(
                "This fit's method was a function, which is not saved. Fit the data again."
            )
        values = observations.values.copy()
        rows = values if self.names is None else pd.DataFrame(values, columns=self.names)
        try:
            covariance = self.function(rows)
        except (ValueError, ArithmeticError) as error:  # how numerical code rejects a sample
            raise EstimationError(f"method raised {type(error).__name__}: {error}") from error
        return split_covariance(covariance, residuals.is_constant)

    def find_fixed_margins(self, values: np.ndarray) -> np.ndarray:
        return np.ones(values.shape[1], bool)


def split_covariance(matrix: Any, is_constant: np.ndarray) -> CorrelationResult:
    """Split a covariance matrix into correlations and scales. Constant columns are uncorrelated."""
    p = len(is_constant)
    covariance = np.array(matrix, dtype=float, order="C", ndmin=2)
    if covariance.shape != (p, p):
        raise ValueError(f"method must return a {p}×{p} matrix, not shape {covariance.shape}.")
    covariance[is_constant] = 0
    covariance[:, is_constant] = 0
    covariance[is_constant, is_constant] = 1
    scale = np.empty(p)
    correlation = np.empty((p, p))
    if to_correlation(covariance, scale, correlation):
        raise EstimationError(
            "method must return a finite, symmetric matrix with a positive diagonal. If the rows "
            f"have missing values that it cannot handle, use {format_argument('missing', 'drop')}."
        )
    return CorrelationResult(DenseCorrelation(correlation), scale)
