"""Sparse precision matrices and networks by the graphical lasso, with certificates."""

import typing as _typing

from ._utils.lazy_imports import defer_imports as _defer_imports

if _typing.TYPE_CHECKING:  # at run time, each name is imported when it is first used
    from . import datasets, simulate, theory
    from ._api.comparison import Comparison, compare
    from ._api.compilation import compile_kernels
    from ._api.fit import Fit, likelihood_ratio
    from ._api.joint import JointFit, JointModel
    from ._api.loading import load
    from ._api.model import GraphicalModel, nearest_covariance
    from ._api.neighborhoods import Neighborhoods
    from ._api.network_result import NetworkResult, plot_fits
    from ._api.network_view import NetworkView
    from ._api.path import Path
    from ._api.posterior import Posterior
    from ._api.selection import Selection
    from ._api.temporal_comparison import TemporalComparison, compare_temporal
    from ._api.temporal_fit import SubjectFit, TemporalFit, TemporalNetwork
    from ._api.temporal_model import TemporalModel
    from ._models.gaussian.default_rule.rule import Auto
    from ._models.gaussian.rules.cross_validation import CV
    from ._models.gaussian.rules.ebic import EBIC
    from ._models.gaussian.rules.rate import Rate
    from ._models.gaussian.rules.stars import StARS
    from ._postestimation.bounds import Bounds
    from ._postestimation.verification import Verification
    from ._reporting.summary import Summary
    from ._resampling.bootstrap import Bootstrap
    from ._resampling.case_dropping import CaseDropping
    from ._resampling.joint_bootstrap import JointBootstrap
    from ._resampling.temporal_bootstrap import TemporalBootstrap
    from ._utils.errors import ConvergenceWarning, DataWarning, NoSolutionError, TooLargeError
else:
    __getattr__, __dir__ = _defer_imports(__name__)

__version__ = "0.5.0"

__all__ = [
    "CV",
    "EBIC",
    "Auto",
    "Bootstrap",
    "Bounds",
    "CaseDropping",
    "Comparison",
    "ConvergenceWarning",
    "DataWarning",
    "Fit",
    "GraphicalModel",
    "JointBootstrap",
    "JointFit",
    "JointModel",
    "Neighborhoods",
    "NetworkResult",
    "NetworkView",
    "NoSolutionError",
    "Path",
    "Posterior",
    "Rate",
    "Selection",
    "StARS",
    "SubjectFit",
    "Summary",
    "TemporalBootstrap",
    "TemporalComparison",
    "TemporalFit",
    "TemporalModel",
    "TemporalNetwork",
    "TooLargeError",
    "Verification",
    "compare",
    "compare_temporal",
    "compile_kernels",
    "datasets",
    "likelihood_ratio",
    "load",
    "nearest_covariance",
    "plot_fits",
    "simulate",
    "theory",
]
