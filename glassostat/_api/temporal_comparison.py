"""Test whether two groups of subjects have the same dynamics."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._data.source import TableSource
from .._models.temporal.checks import require_estimable_panel
from .._models.temporal.networks import MIN_SUBJECT_COUNT, has_subject_units
from .._models.temporal.state import TemporalModelState
from .._postestimation.temporal_differences import build_difference_table
from .._reporting import MAX_EDGES_SHOWN
from .._reporting.summary import Reportable, Summary
from .._utils.text import format_value
from .network_result import plot_fits
from .temporal_fit import TemporalFit
from .temporal_model import TemporalModel, fit_temporal_model


class TemporalComparison(Reportable):
    """The differences between two groups of subjects.

    Attributes
    ----------
    pvalue
        Simes's test that no lagged effect and no contemporaneous partial correlation differs.
    edges
        A row for each `source`, `target` and `lag`, smallest p-value first: each group's
        coefficient, or at lag 0 its partial correlation; the first's `difference` from the second;
        Welch's `pvalue`; and the Benjamini–Hochberg `qvalue` over all rows.
    fits
        Each group's `TemporalFit`, by label.
    """

    def __init__(self, fits: dict[Any, TemporalFit]) -> None:
        self.fits = fits
        self.edges = build_difference_table({label: fit.state for label, fit in fits.items()})
        self.pvalue = float(self.edges["qvalue"].min())

    def __repr__(self) -> str:
        return f"<TemporalComparison: p={self.pvalue:.3g}>"

    def summary(self) -> Summary:
        """Describe the test, and the clearest differences."""
        facts = {
            f"Subjects in {label}": fit.state.counts.subjects for label, fit in self.fits.items()
        }
        note = "Rows at lag 0 are contemporaneous partial correlations."
        parts = [facts | {"p-value": self.pvalue}, self.edges.head(MAX_EDGES_SHOWN), note]
        return Summary("Comparison of temporal networks", parts)

    def plot(self, axes: Any = None, **options: Any) -> list[Any]:
        """Draw the groups' temporal networks side by side, as `plot_fits` does."""
        return plot_fits({label: fit.temporal for label, fit in self.fits.items()}, axes, **options)


def compare_temporal(data: Any, by: Any, subject: Any, **options: Any) -> TemporalComparison:
    """Test whether two groups of subjects differ in their temporal or contemporaneous networks.

    Subjects are the units, so differences between individuals are not taken for a difference
    between the groups. The groups may differ in size, in means and in their series' lengths.

    Parameters
    ----------
    data, subject, **options
        As for `TemporalModel`.
    by
        A column's name, or a label for each row. It must be the same in all rows of a subject.
    """
    if subject is None:
        raise ValueError("subject is required, because the test compares groups of subjects.")
    source = TableSource.from_data(data, options.get("columns"), options.get("layer"))
    model = TemporalModel(source.reserve_columns(by), subject, **options).state
    group_codes, labels = _read_subject_groups(model, source.read_column(by, "by"))
    fits = {}
    for code, label in enumerate(labels):
        group = model.select_subjects(np.flatnonzero(group_codes == code))
        panel = group.build_panel("The comparison")
        try:
            if not has_subject_units(panel):
                raise ValueError(f"At least {MIN_SUBJECT_COUNT} subjects must have lagged rows.")
            settings = model.settings
            require_estimable_panel(panel, model.names, settings.lags, trend=settings.trend)
        except ValueError as error:
            raise ValueError(f"In group {format_value(label)}: {error}") from None
        fits[label] = fit_temporal_model(group, "auto", "auto")
    return TemporalComparison(fits)


def _read_subject_groups(model: TemporalModelState, by: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Return each subject's group code, and the groups' labels."""
    rows = model.require_rows("The comparison")
    row_codes, labels = pd.factorize(by.iloc[rows.row_indices], sort=True)
    if len(labels) != 2:
        raise ValueError(f"by must have two groups; got {len(labels)}.")
    subject_codes = rows.timeline.subject_codes
    group_codes = np.zeros(len(rows.subject_labels), int)
    group_codes[subject_codes] = row_codes
    is_invalid = (row_codes != group_codes[subject_codes]) | (row_codes < 0)
    if is_invalid.any():
        label = rows.subject_labels[subject_codes[is_invalid.argmax()]]
        raise ValueError(
            f"by must have one label for all rows of a subject; subject {format_value(label)} has "
            "several, or a missing one."
        )
    return group_codes, labels.tolist()
