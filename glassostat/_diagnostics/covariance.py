"""Report how the covariance estimate was obtained."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._covariance.em import EMProgress
from .._covariance.estimate import CovarianceEstimate
from .._covariance.methods import Method
from .._covariance.pearson import Tails
from .._covariance.repair import CorrelationRepair
from .._data.table import InputTable
from .._utils.diagnostic import Diagnostic
from .._utils.language import select_wording
from .._utils.text import format_argument, format_count, format_names, format_value

_MAX_REPORTED_DF = 100


@dataclass(frozen=True)
class OrderedAsNumeric(Diagnostic):
    """Ordered columns whose category numbers were correlated."""

    names: list[Any]

    def format_message(self) -> str:
        kind = select_wording(python="ordered categories", r="ordered factors")
        return (
            f"The {kind} of {format_names(self.names)} count as 1, 2, 3, ...; "
            f"{format_argument('method', 'copula')} treats them as ordinal."
        )


@dataclass(frozen=True)
class LatentScale(Diagnostic):
    """The method's results are of latent variables, with the columns' units or with none."""

    keeps_units: bool

    def format_message(self) -> str:
        if self.keeps_units:
            return (
                "The matrices are of latent Gaussian variables, which are given the columns' "
                "standard deviations."
            )
        return "The matrices are on the scale of the latent correlations."


@dataclass(frozen=True)
class MaskedErrors(Diagnostic):
    """The t or the copula treats gross errors as missing."""

    def format_message(self) -> str:
        return "Outlying values that appear to be errors are treated as missing."


@dataclass(frozen=True)
class RankedResiduals(Diagnostic):
    """The copula is that of the regression's residuals."""

    def format_message(self) -> str:
        return "The covariates add to skewed errors, so the copula is that of the residuals."


@dataclass(frozen=True)
class RescaledRows(Diagnostic):
    """The fitted multivariate t."""

    tails: Tails

    def format_message(self) -> str:
        df = self.tails.df
        message = f"The rows are weighted as a t with {df:.3g} degrees of freedom."
        if df > _MAX_REPORTED_DF:
            message = "The rows are weighted as a t, whose tails are nearly Gaussian."
        if self.tails.outlier_fraction:
            message += f" {self.tails.outlier_fraction:.1%} of them are left out as outliers."
        return message


@dataclass(frozen=True)
class CovariateAdjustment(Diagnostic):
    """The degrees of freedom that the covariates use."""

    rank: int

    def format_message(self) -> str:
        return f"Covariates were regressed out, and n was reduced by their rank, {self.rank}."


@dataclass(frozen=True)
class EffectiveSampleSize(Diagnostic):
    """The range of the pairs' complete rows, and the method's mean variance inflation."""

    min_count: float
    max_count: float
    inflation: float

    def format_message(self) -> str:
        source = f"the {self.max_count:,.0f} rows"
        if self.min_count < self.max_count:
            count_range = f"{self.min_count:,.0f} to {self.max_count:,.0f}"
            source = f"the mean count of a pair's rows ({count_range})"
        if self.inflation > 1:
            source += f", divided by the method's variance inflation (about {self.inflation:.2f})"
        return f"The effective sample size is {source}."


@dataclass(frozen=True)
class EMResult(Diagnostic):
    """How EM ended. It is a warning unless EM converged."""

    progress: EMProgress
    has_missing: bool

    def format_message(self) -> str:
        progress = self.progress
        message = (
            f"EM {'converged' if progress.converged else 'did not converge'} in "
            f"{format_count(progress.n_iter, 'iteration')} (last change {progress.max_change:.1e})."
        )
        if self.has_missing:
            message = f"Missing values were handled by maximum likelihood. {message}"
        if progress.regularized:
            message += (
                " The likelihood has no maximum, so a prior of one uncorrelated row was added."
            )
        return message


class EMNotConverged(EMResult):
    """EM stopped at its iteration limit."""

    severity = "convergence"

    def format_message(self) -> str:
        remedy = f"Use {format_argument('missing', 'pairwise')}, or drop sparse columns."
        if not self.has_missing:
            remedy = "Drop columns that nearly determine one another."
        return f"{super().format_message()} {remedy}"


class PairwiseDeletion(Diagnostic):
    """Each correlation used the rows that are complete for its pair."""

    def format_message(self) -> str:
        return (
            "Missing values were handled pairwise: each correlation uses the rows that have both "
            "values. That is valid only if missingness is unrelated to the values."
        )


@dataclass(frozen=True)
class RepairedCorrelation(Diagnostic):
    """An indefinite estimate was replaced by the nearest correlation matrix."""

    repair: CorrelationRepair

    def format_message(self) -> str:
        return (
            "The correlations were indefinite (smallest eigenvalue "
            f"{self.repair.min_eigenvalue:.3g}) and were repaired: the nearest valid matrix moves "
            f"none by more than {self.repair.max_change:.3g}."
        )


@dataclass(frozen=True)
class ConstantInGroup(Diagnostic):
    """Columns that do not vary in one group."""

    group_label: Any
    names: list[Any]

    def format_message(self) -> str:
        return (
            f"Constant, so without edges, in group {format_value(self.group_label)}: "
            f"{format_names(self.names)}."
        )


@dataclass(frozen=True, eq=False)
class ConstantInResamples(Diagnostic):
    """For each column that did not vary in some resamples, the number of those."""

    counts: pd.Series

    def format_message(self) -> str:
        counts = self.counts.sort_values(ascending=False, kind="stable")
        return (
            f"Constant, so without edges, in some resamples: {format_names(counts.index)} "
            f"(in {', '.join(map(str, counts.head(5)))})."
        )


def describe_method(
    method: Method, names: pd.Index, table: InputTable | None
) -> Iterator[Diagnostic]:
    """Report how the method read the columns."""
    if table and table.levels and method.is_product_moment and not method.is_latent:
        yield OrderedAsNumeric(list(table.levels))
    yield from method.describe_columns(names)
    if method.is_latent:
        yield LatentScale(method.keeps_units)
    if method.masks_gross_errors:
        yield MaskedErrors()
    if method.ranks_residuals:
        yield RankedResiduals()


def describe_sample_size(covariance: CovarianceEstimate, is_pooled: bool) -> Iterator[Diagnostic]:
    """Report what covariates, missing values and the method subtract from n."""
    if covariance.covariate_rank:
        yield CovariateAdjustment(covariance.covariate_rank)
    if covariance.tails:
        yield RescaledRows(covariance.tails)
    sizes = covariance.pairwise_size
    if sizes and is_pooled:  # a cluster level describes its own
        yield EffectiveSampleSize(
            min_count=sizes.counts.min(),
            max_count=sizes.nobs,
            inflation=sizes.compute_mean_inflation(),
        )


def describe_missing_values(covariance: CovarianceEstimate) -> Iterator[Diagnostic]:
    """Report how missing values were handled, and any repair of the estimate."""
    sizes = covariance.pairwise_size
    has_missing = bool(sizes and sizes.counts.min() < sizes.nobs)
    if covariance.em and (has_missing or not covariance.em.converged):
        kind = EMResult if covariance.em.converged else EMNotConverged
        yield kind(covariance.em, has_missing)
    elif has_missing:
        yield PairwiseDeletion()
    if covariance.repair:
        yield RepairedCorrelation(covariance.repair)
