"""The stored form of each record type.

Tags and stored keys are the file format, and never change without a migration. Classes and
attributes may be renamed freely. A new record, or a new key whose attribute has a default, leaves
older files readable.
"""

from typing import Any, NamedTuple

from .._covariance.copula import CellwiseCopula, Copula, IntervalCopula, ResidualCopula
from .._covariance.count_transform import CountTransform
from .._covariance.em import EMProgress
from .._covariance.estimate import CovarianceEstimate, PairwiseSampleSize
from .._covariance.knots import Knots
from .._covariance.levels.layout import ClusterLevel
from .._covariance.margins import Margins
from .._covariance.methods import (
    Counts,
    Custom,
    Kendall,
    Nonparanormal,
    Pearson,
    Polychoric,
    Spearman,
)
from .._covariance.options import ModelOptions
from .._covariance.pearson import Tails
from .._covariance.repair import CorrelationRepair
from .._covariance.robust import Cellwise, StudentT
from .._covariance.transforms import IdentityTransform, NormalScoreTransform
from .._data.categories import BinaryColumns
from .._data.columns import DurationColumns
from .._data.covariates import CovariateCoding, CovariateTerms, PossibleCategoryCodes
from .._data.design import SamplingDesign
from .._data.labels import RowLabels
from .._data.table import DroppedRows, InputTable
from .._data.timeline import SortedRows, Timeline
from .._diagnostics.checks import DominantRow, TrendingColumns
from .._diagnostics.derived_columns import LinearDependence, RoundedSum
from .._diagnostics.derived_rows import InnovationRows, PooledGroupRows
from .._diagnostics.identifiers import DateColumns, IdentifierColumns, RowCounter
from .._diagnostics.levels import EstimatedLevel, LevelsDiffer, NoBetweenVariance, PersistentSeries
from .._diagnostics.method_choice import MethodChoice, UniformRows
from .._diagnostics.missing_codes import MissingValueCodes
from .._diagnostics.row_effects import RowMultiplier
from .._diagnostics.sampling import ClusteredRows, InflatedVariance, WeightedRows
from .._diagnostics.summary_rows import SummaryRows
from .._linalg.correlation import DenseCorrelation, FactoredCorrelation
from .._linalg.precision import Precision
from .._models.gaussian.default_rule.rule import Auto, PrunedRefit, SearchedRefit
from .._models.gaussian.estimates import (
    Lasso,
    NoiseWeightedLasso,
    PenalizedEstimate,
    RefittedEstimate,
    RuleScores,
)
from .._models.gaussian.refit import Refit
from .._models.gaussian.rules.base import TunedLasso
from .._models.gaussian.rules.cross_validation import CV
from .._models.gaussian.rules.ebic import EBIC
from .._models.gaussian.rules.rate import Rate
from .._models.gaussian.rules.stars import StARS
from .._models.joint.estimators import (
    JointCV,
    JointEstimate,
    JointGroupLasso,
    JointLasso,
    JointSearch,
)
from .._models.joint.program import JointProgramSettings
from .._models.latent_factors.estimators import FactorLasso, FactorSearch
from .._models.neighborhoods.estimator import NeighborhoodEstimate, NeighborhoodSelection
from .._models.posterior.estimate import Convergence, PairSummaries, PosteriorEstimate
from .._models.temporal.autoregression import (
    AutoregressionEstimator,
    LaggedEstimate,
    SubjectEstimates,
)
from .._models.temporal.checks import (
    ConstantInSubjects,
    FewLaggedRows,
    NearUnitRoot,
    NoBetweenNetwork,
    OvernightLags,
    SubjectTrends,
    UnsolvedBias,
)
from .._models.temporal.effects import Effects
from .._models.temporal.panel import Levels
from .._models.temporal.state import RowCounts, TemporalModelState, TemporalSettings
from .._network.draws import Draws
from .._network.network import Network, PartialCorrelationNetwork
from .._resampling.bootstrap import Bootstrap
from .._solvers.records import Solution, SolverOptions
from .._utils.diagnostic import StoredMessage
from .records import OmittedCorrelation, StoredJoint, StoredResult, StoredTemporal


class RecordSchema(NamedTuple):
    """A record's tag, its class, and the attribute that each stored key holds."""

    tag: str
    record_class: Any
    attributes: dict[str, str]


_NETWORK_ATTRIBUTES = {
    "node_count": "node_count",
    "keys": "keys",
    "weights": "weights",
    "weight_name": "weight_name",
    "directed": "directed",
    "probabilities": "probabilities",
}

_SCHEMAS = [
    # Results
    RecordSchema(
        "fit",
        StoredResult,
        {
            "names": "names",
            "options": "options",
            "covariance": "covariance",
            "estimate": "estimate",
            "table": "table",
            "diagnostics": "diagnostics",
            "design": "design",
            "margins": "margins",
            "sampling_diagnostics": "sampling_diagnostics",
            "leading_eigenvalues": "leading_eigenvalues",
            "row_count": "row_count",
        },
    ),
    RecordSchema(
        "joint", StoredJoint, {"labels": "labels", "fits": "fits", "estimate": "estimate"}
    ),
    RecordSchema(
        "bootstrap",
        Bootstrap,
        {
            "n_resamples": "n_resamples",
            "failures": "failures",
            "constant": "constant",
            "unit": "unit",
            "names": "names",
            "fitted": "network",
            "kept": "weight_draws",
            "seeds": "seeds",
            "given_communities": "given_communities",
            "statistic": "statistic",
        },
    ),
    RecordSchema("draws", Draws, {"codes": "keys", "partial": "weights"}),
    RecordSchema("network", Network, _NETWORK_ATTRIBUTES),
    RecordSchema(
        "partial_correlation_network",
        PartialCorrelationNetwork,
        _NETWORK_ATTRIBUTES | {"searched": "searched"},
    ),
    # The data
    RecordSchema(
        "input",
        InputTable,
        {
            "values": "values",
            "covariates": "covariates",
            "names": "names",
            "rows": "row_labels",
            "coding": "coding",
            "levels": "levels",
            "from_array": "from_array",
            "binary_levels": "binary_levels",
            "duration_names": "duration_names",
            "layer": "layer",
            "default_column_count": "default_column_count",
        },
    ),
    RecordSchema("row_labels", RowLabels, {"labels": "labels", "own": "is_explicit"}),
    RecordSchema(
        "coding", CovariateCoding, {"names": "names", "terms": "terms", "intercept": "intercept"}
    ),
    RecordSchema(
        "design",
        SamplingDesign,
        {
            "positions": "row_indices",
            "total": "total_row_count",
            "clusters": "clusters",
            "block_length": "block_length",
            "serial": "serial",
            "weights": "weights",
        },
    ),
    # Covariance methods and their transforms
    RecordSchema(
        "options",
        ModelOptions,
        {
            "method": "method",
            "missing": "missing",
            "center": "center",
            "standardize": "standardize",
            "penalty_weights": "penalty_weights",
            "penalize_diagonal": "penalize_diagonal",
            "cluster_level": "cluster_level",
            "chooses_method": "chooses_method",
        },
    ),
    RecordSchema(
        "cluster_level",
        ClusterLevel,
        {"name": "name", "min_lag": "min_lag", "distant_covariance": "distant_covariance"},
    ),
    RecordSchema("pearson", Pearson, {}),
    RecordSchema("student_t", StudentT, {"masks_gross_errors": "masks_gross_errors"}),
    RecordSchema("cellwise", Cellwise, {}),
    RecordSchema("copula", Copula, {"masks_gross_errors": "masks_gross_errors"}),
    RecordSchema("cellwise_copula", CellwiseCopula, {"masks_gross_errors": "masks_gross_errors"}),
    RecordSchema("residual_copula", ResidualCopula, {"masks_gross_errors": "masks_gross_errors"}),
    RecordSchema(
        "interval_copula",
        IntervalCopula,
        {
            "is_ordinal": "is_ordinal",
            "imputed_means": "imputed_means",
            "uses_whole_rows": "uses_whole_rows",
            "masks_gross_errors": "masks_gross_errors",
        },
    ),
    RecordSchema("spearman", Spearman, {}),
    RecordSchema("kendall", Kendall, {}),
    RecordSchema("nonparanormal", Nonparanormal, {}),
    RecordSchema(
        "polychoric", Polychoric, {"is_ordinal": "is_ordinal", "imputed_means": "imputed_means"}
    ),
    RecordSchema("counts", Counts, {}),
    RecordSchema(
        "count_transform",
        CountTransform,
        {
            "is_integer": "is_integer",
            "has_zeros": "has_zeros",
            "log_depth_mean": "log_depth_mean",
            "log_depth_std": "log_depth_std",
            "mean_total": "mean_total",
        },
    ),
    RecordSchema("custom", Custom, {}),
    RecordSchema(
        "margins",
        Margins,
        {
            "coefficients": "coefficients",
            "typical": "mean_regressors",
            "scale": "scale",
            "transform": "transform",
            "offsets": "offsets",
        },
    ),
    RecordSchema("identity_transform", IdentityTransform, {}),
    RecordSchema(
        "normal_score_transform",
        NormalScoreTransform,
        {"knots": "knots", "is_integer": "is_integer"},
    ),
    RecordSchema(
        "knots",
        Knots,
        {
            "values": "values",
            "scores": "scores",
            "lower_scores": "lower_scores",
            "upper_scores": "upper_scores",
            "tail_scales": "tail_scales",
            "value_bounds": "value_bounds",
            "score_bounds": "score_bounds",
        },
    ),
    # Covariance estimates
    RecordSchema(
        "covariance",
        CovarianceEstimate,
        {
            "correlation": "correlation",
            "scale": "scale",
            "nobs": "nobs",
            "coefficients": "coefficients",
            "constant": "constant_columns",
            "rank": "covariate_rank",
            "information": "pairwise_size",
            "repair": "repair",
            "em": "em",
            "tails": "tails",
        },
    ),
    RecordSchema(
        "tails",
        Tails,
        {
            "df": "df",
            "scatter_ratio": "scatter_ratio",
            "outlier_fraction": "outlier_fraction",
            "variance_factor": "variance_factor",
            "deviance": "deviance",
        },
    ),
    RecordSchema("dense", DenseCorrelation, {"matrix": "matrix"}),
    RecordSchema("omitted_correlation", OmittedCorrelation, {"size": "size"}),
    RecordSchema("factored", FactoredCorrelation, {"factor": "factor"}),
    RecordSchema(
        "information",
        PairwiseSampleSize,
        {"rows": "nobs", "counts": "counts", "inflation": "inflation"},
    ),
    RecordSchema(
        "repair", CorrelationRepair, {"eigenvalue": "min_eigenvalue", "change": "max_change"}
    ),
    RecordSchema(
        "em",
        EMProgress,
        {"n_iter": "n_iter", "change": "max_change", "regularized": "regularized", "tol": "tol"},
    ),
    # Estimates
    RecordSchema(
        "penalized",
        PenalizedEstimate,
        {"estimator": "estimator", "solution": "solution", "lasso": "lasso", "scores": "scores"},
    ),
    RecordSchema(
        "refitted",
        RefittedEstimate,
        {
            "estimator": "estimator",
            "solution": "solution",
            "start": "penalized",
            "ridge": "ridge",
            "left_out": "omitted_edge_count",
            "unconfirmed": "unconfirmed_edge_count",
            "searched": "searched_network",
            "probabilities": "probabilities",
        },
    ),
    RecordSchema(
        "posterior",
        PosteriorEstimate,
        {
            "estimator": "estimator",
            "solution": "solution",
            "fitted": "fitted",
            "draws": "draws",
            "pairs": "pairs",
            "convergence": "convergence",
            "chain_count": "chain_count",
            "thinning": "thinning",
            "model_name": "model_name",
            "inflation": "inflation",
        },
    ),
    RecordSchema(
        "pair_summaries",
        PairSummaries,
        {"probabilities": "probabilities", "means": "means", "deviations": "deviations"},
    ),
    RecordSchema(
        "convergence",
        Convergence,
        {"keys": "keys", "rhats": "rhats", "sample_sizes": "sample_sizes"},
    ),
    RecordSchema(
        "scores",
        RuleScores,
        {
            "rule": "rule",
            "table": "table",
            "criterion": "criterion",
            "constant": "constant_counts",
            "cut_short": "stop_reason",
        },
    ),
    RecordSchema(
        "solution",
        Solution,
        {
            "precision": "precision",
            "logdet": "logdet",
            "trace": "trace",
            "penalty_term": "penalty_term",
            "gap": "duality_gap",
            "n_iter": "n_iter",
            "loadings": "loadings",
        },
    ),
    RecordSchema(
        "precision",
        Precision,
        {"diagonal": "diagonal", "rows": "rows", "columns": "columns", "values": "values"},
    ),
    RecordSchema(
        "joint_estimate",
        JointEstimate,
        {
            "estimator": "estimator",
            "groups": "groups",
            "differing": "differing_keys",
            "objective": "objective",
            "gap": "duality_gap",
            "settings": "settings",
            "scores": "scores",
        },
    ),
    RecordSchema(
        "neighborhood_estimate",
        NeighborhoodEstimate,
        {"estimator": "estimator", "coefficients": "coefficients"},
    ),
    # Estimators
    RecordSchema(
        "solver",
        SolverOptions,
        {"name": "name", "tol": "tol", "max_iter": "max_iter", "cancelled": "cancelled"},
    ),
    RecordSchema("lasso", Lasso, {"penalty": "penalty", "solver": "solver"}),
    RecordSchema(
        "noise_weighted_lasso", NoiseWeightedLasso, {"penalty": "penalty", "solver": "solver"}
    ),
    RecordSchema("tuned_lasso", TunedLasso, {"rule": "rule", "solver": "solver"}),
    RecordSchema("refit", Refit, {"base": "base"}),
    RecordSchema("pruned_refit", PrunedRefit, {"base": "base"}),
    RecordSchema(
        "searched_refit", SearchedRefit, {"base": "base", "fdr": "fdr", "confirm": "confirm"}
    ),
    RecordSchema(
        "factor_lasso",
        FactorLasso,
        {"penalty": "penalty", "solver": "solver", "hidden_penalty": "hidden_penalty"},
    ),
    RecordSchema(
        "factor_search", FactorSearch, {"rule": "rule", "count": "factor_count", "solver": "solver"}
    ),
    RecordSchema(
        "joint_lasso",
        JointLasso,
        {
            "penalty": "penalty",
            "similarity": "similarity",
            "coupling": "coupling",
            "solver": "solver",
        },
    ),
    RecordSchema(
        "joint_cv",
        JointCV,
        {"rule": "rule", "similarity": "similarity", "coupling": "coupling", "solver": "solver"},
    ),
    RecordSchema(
        "joint_settings",
        JointProgramSettings,
        {
            "penalty": "penalty",
            "similarity": "similarity",
            "coupling": "coupling",
            "shrinkage": "shrinkage",
            "target": "target",
            "exponent": "exponent",
        },
    ),
    RecordSchema("joint_search", JointSearch, {"rule": "rule", "solver": "solver"}),
    RecordSchema("part_of_joint", JointGroupLasso, {"penalty": "penalty", "solver": "solver"}),
    RecordSchema(
        "neighborhood_selection", NeighborhoodSelection, {"penalty": "penalty", "rule": "rule"}
    ),
    # Temporal fits
    RecordSchema(
        "temporal",
        StoredTemporal,
        {
            "model": "model",
            "estimator": "estimator",
            "group": "group",
            "subjects": "subjects",
            "contemporaneous": "contemporaneous",
            "between": "between",
            "innovation_rows": "innovation_rows",
            "counts": "counts",
            "diagnostics": "diagnostics",
        },
    ),
    RecordSchema(
        "temporal_model",
        TemporalModelState,
        {
            "table": "table",
            "rows": "rows",
            "settings": "settings",
            "transform": "transform",
            "options": "options",
            "diagnostics": "diagnostics",
        },
    ),
    RecordSchema(
        "temporal_settings",
        TemporalSettings,
        {
            "column_names": "column_names",
            "interval": "interval",
            "is_seconds": "is_seconds",
            "lags": "lags",
            "trend": "trend",
        },
    ),
    RecordSchema(
        "sorted_rows",
        SortedRows,
        {
            "timeline": "timeline",
            "row_indices": "row_indices",
            "subject_labels": "subject_labels",
            "interval": "interval",
            "is_seconds": "is_seconds",
        },
    ),
    RecordSchema(
        "timeline",
        Timeline,
        {
            "subject_codes": "subject_codes",
            "positions": "positions",
            "times": "times",
            "subject_count": "subject_count",
        },
    ),
    RecordSchema(
        "row_counts",
        RowCounts,
        {"subjects": "subjects", "rows": "rows", "lagged_rows": "lagged_rows"},
    ),
    RecordSchema(
        "autoregression",
        AutoregressionEstimator,
        {"lags": "lags", "trend": "trend", "fdr": "fdr", "graph": "graph"},
    ),
    RecordSchema(
        "lagged_estimate",
        LaggedEstimate,
        {
            "coefficients": "coefficients",
            "probabilities": "probabilities",
            "effects": "effects",
            "scale": "scale",
            "mean": "mean",
            "covariate_coefficients": "covariate_coefficients",
            "covariance": "covariance",
            "subject_variances": "subject_variances",
            "is_solved": "is_solved",
        },
    ),
    RecordSchema(
        "effects", Effects, {"estimates": "estimates", "std_errors": "std_errors", "df": "df"}
    ),
    RecordSchema(
        "subject_estimates",
        SubjectEstimates,
        {
            "levels": "levels",
            "coefficients": "flat_coefficients",
            "time_ranges": "time_ranges",
            "trend_carryover": "trend_carryover",
        },
    ),
    RecordSchema(
        "subject_levels", Levels, {"means": "means", "slopes": "slopes", "centers": "centers"}
    ),
    RecordSchema("subject_trends", SubjectTrends, {"names": "names", "is_removed": "is_removed"}),
    RecordSchema("constant_in_subjects", ConstantInSubjects, {"subject_counts": "subject_counts"}),
    RecordSchema("few_lagged_rows", FewLaggedRows, {"fraction": "fraction"}),
    RecordSchema("overnight_lags", OvernightLags, {}),
    RecordSchema("near_unit_root", NearUnitRoot, {"radius": "radius"}),
    RecordSchema("unsolved_bias", UnsolvedBias, {}),
    RecordSchema("no_between_network", NoBetweenNetwork, {"reason": "reason"}),
    # Rules
    RecordSchema("auto", Auto, {"fdr": "fdr", "confirm": "confirm"}),
    RecordSchema("ebic", EBIC, {"gamma": "gamma", "refit": "refit"}),
    RecordSchema(
        "cv", CV, {"folds": "folds", "groups": "groups", "seed": "seed", "n_jobs": "n_jobs"}
    ),
    RecordSchema(
        "stars",
        StARS,
        {
            "threshold": "threshold",
            "n_subsamples": "n_subsamples",
            "seed": "seed",
            "n_jobs": "n_jobs",
        },
    ),
    RecordSchema("rate", Rate, {"c": "c"}),
    # Diagnostics
    RecordSchema("stored_message", StoredMessage, {"text": "text", "severity": "severity"}),
    RecordSchema("dropped_rows", DroppedRows, {"row_count": "row_count", "reason": "reason"}),
    RecordSchema("covariate_terms", CovariateTerms, {"level_counts": "level_counts"}),
    RecordSchema("possible_category_codes", PossibleCategoryCodes, {"names": "names"}),
    RecordSchema("row_counter", RowCounter, {"names": "names"}),
    RecordSchema("identifier_columns", IdentifierColumns, {"names": "names"}),
    RecordSchema("date_columns", DateColumns, {"names": "names"}),
    RecordSchema("summary_rows", SummaryRows, {"statistics": "statistics"}),
    RecordSchema("binary_columns", BinaryColumns, {"positive_levels": "positive_levels"}),
    RecordSchema("duration_columns", DurationColumns, {"names": "names"}),
    RecordSchema(
        "missing_value_codes",
        MissingValueCodes,
        {"names": "names", "codes": "codes", "are_covariates": "are_covariates"},
    ),
    RecordSchema(
        "trending_columns",
        TrendingColumns,
        {"names": "names", "autocorrelation": "autocorrelation", "is_positive": "is_positive"},
    ),
    RecordSchema("linear_dependence", LinearDependence, {"names": "names"}),
    RecordSchema("rounded_sum", RoundedSum, {"name": "name", "term_names": "term_names"}),
    RecordSchema("method_choice", MethodChoice, {"method_name": "method_name", "reason": "reason"}),
    RecordSchema("uniform_rows", UniformRows, {"row_count": "row_count"}),
    RecordSchema("innovation_rows", InnovationRows, {}),
    RecordSchema("pooled_group_rows", PooledGroupRows, {}),
    RecordSchema("row_multiplier", RowMultiplier, {}),
    RecordSchema("dominant_row", DominantRow, {"names": "names"}),
    RecordSchema(
        "weighted_rows",
        WeightedRows,
        {"row_count": "row_count", "effective_size": "effective_size"},
    ),
    RecordSchema(
        "levels_differ", LevelsDiffer, {"names": "names", "within": "within", "between": "between"}
    ),
    RecordSchema(
        "estimated_level", EstimatedLevel, {"level": "level", "unused_count": "unused_count"}
    ),
    RecordSchema("no_between_variance", NoBetweenVariance, {"names": "names"}),
    RecordSchema(
        "persistent_series", PersistentSeries, {"lag": "lag", "autocorrelation": "autocorrelation"}
    ),
    RecordSchema("clustered_rows", ClusteredRows, {"cluster_count": "cluster_count"}),
    RecordSchema(
        "inflated_variance",
        InflatedVariance,
        {
            "dependence": "dependence",
            "tails": "tails",
            "is_clustered": "is_clustered",
            "effective_size": "effective_size",
        },
    ),
]

SCHEMA_BY_TAG = {schema.tag: schema for schema in _SCHEMAS}
SCHEMA_BY_CLASS = {schema.record_class: schema for schema in _SCHEMAS}
