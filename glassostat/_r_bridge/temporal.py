"""The commands on temporal models."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._api.temporal_comparison import compare_temporal
from .._api.temporal_fit import TemporalFit
from .._api.temporal_model import TemporalModel
from .._utils.text import format_names
from .arguments import read_model_options
from .conversion import to_r_matrix
from .results import (
    convert_bootstrap,
    convert_network,
    convert_report,
    convert_result,
    get_resampling_fields,
    stringify_names,
)


def _fit_model(inputs: dict, **options: Any) -> Any:
    return convert_result(TemporalModel(**read_model_options(inputs)).fit(**options))


def _compare_groups(inputs: dict) -> Any:
    result = compare_temporal(**read_model_options(inputs))
    fields = {"pvalue": result.pvalue, "edges": stringify_names(result.edges)}
    fields["fits"] = {label: convert_result(fit) for label, fit in result.fits.items()}
    return convert_report(result, "glassostat_temporal_comparison", fields)


def _convert_subjects(fit: TemporalFit, subjects: list[str] | None) -> Any:
    by_label = {str(label): subject for label, subject in fit.subjects.items()}
    unknown_labels = [label for label in subjects or () if label not in by_label]
    if unknown_labels:
        raise ValueError(f"subjects must be those of the fit; got {format_names(unknown_labels)}.")
    return {
        label: {
            "temporal": convert_network(by_label[label].temporal),
            "contemporaneous": convert_network(by_label[label].contemporaneous),
            "mean": by_label[label].mean,
            "covariance": to_r_matrix(by_label[label].covariance, fit.state.names),
        }
        for label in subjects or by_label
    }


def _run_bootstrap(fit: TemporalFit, **options: Any) -> Any:
    result = fit.bootstrap(**options)
    fields = get_resampling_fields(result)
    for name in ("temporal", "contemporaneous", "between"):
        fields[name] = getattr(result, name) and convert_bootstrap(getattr(result, name))
    return convert_report(result, "glassostat_temporal_bootstrap", fields)


TEMPORAL_COMMANDS: dict[str, Callable[..., Any]] = {
    "temporal_fit": _fit_model,
    "compare_temporal": _compare_groups,
    "subject_networks": _convert_subjects,
    "temporal_inference": lambda fit, level: stringify_names(fit.inference(level)),
    "temporal_bootstrap": _run_bootstrap,
}
