"""Report how weights, dependent rows and heavy tails reduce the effective sample size."""

from dataclasses import dataclass

from .._covariance.estimate import compute_effective_size
from .._covariance.variance_inflation import VarianceInflation
from .._data.observations import Observations
from .._utils.diagnostic import Diagnostic
from .._utils.text import format_count

_MIN_REPORTED_INFLATION = 1.05


@dataclass(frozen=True)
class WeightedRows(Diagnostic):
    """Kish's effective sample size of the weighted rows."""

    row_count: int
    effective_size: float

    def format_message(self) -> str:
        return (
            f"With their weights, the {self.row_count:,} rows have an effective sample size of "
            f"{self.effective_size:,.0f}."
        )


@dataclass(frozen=True)
class ClusteredRows(Diagnostic):
    """The number of independent clusters."""

    cluster_count: int

    def format_message(self) -> str:
        clusters = format_count(self.cluster_count, "cluster")
        return f"The rows come in {clusters}, which are taken as independent."


@dataclass(frozen=True)
class InflatedVariance(Diagnostic):
    """The factors by which dependent rows and heavy tails inflate a correlation's variance."""

    dependence: float
    tails: float
    is_clustered: bool
    effective_size: float

    def list_causes(self) -> list[str]:
        """Name what inflates the variance materially."""
        dependence = "clustering" if self.is_clustered else "serial dependence"
        factors = {dependence: self.dependence, "heavy tails": self.tails}
        return [cause for cause, factor in factors.items() if factor >= _MIN_REPORTED_INFLATION]

    def format_message(self) -> str:
        dependence = (
            "rows of one cluster are alike" if self.is_clustered else "the rows are a series"
        )
        factors = {dependence: self.dependence, "the tails are heavy": self.tails}
        causes = [
            f"{cause} (a factor of {factor:.2f})"
            for cause, factor in factors.items()
            if factor >= _MIN_REPORTED_INFLATION
        ]
        return (
            f"The correlations are noisier than usual, because {' and '.join(causes)}. So the "
            "default rule and the intervals use an effective sample size of about "
            f"{self.effective_size:,.0f}."
        )


def describe_sampling(
    observations: Observations, nobs: float, inflation: VarianceInflation
) -> tuple[Diagnostic, ...]:
    """Report the design, and any material variance inflation."""
    design = observations.design
    diagnostics: list[Diagnostic] = []
    if design.weights is not None:
        diagnostics.append(
            WeightedRows(len(observations.values), compute_effective_size(observations))
        )
    if design.clusters is not None:
        _, cluster_count = design.label_units(design.row_indices)
        diagnostics.append(ClusteredRows(cluster_count))
    if max(inflation.dependence_factor, inflation.tail_factor) >= _MIN_REPORTED_INFLATION:
        diagnostics.append(
            InflatedVariance(
                dependence=inflation.dependence_factor,
                tails=inflation.tail_factor,
                is_clustered=design.clusters is not None,
                effective_size=nobs / inflation.total_factor,
            )
        )
    return tuple(diagnostics)
