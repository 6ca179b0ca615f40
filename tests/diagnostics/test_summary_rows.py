"""The detection of appended rows of statistics."""

import zipfile

import pandas as pd
import pytest

import glassostat as gs
from glassostat import GraphicalModel
from tests.helpers import get_summary_text, mask_at_random

pytestmark = pytest.mark.filterwarnings("ignore:One row gives")


def append_in_sequence(table):
    """Append the means, and then the standard deviations of the table that includes them."""
    table = pd.concat([table, table.agg(["mean"])])
    return pd.concat([table, table.agg(["std"])])


@pytest.mark.parametrize("n", [25, 600])
@pytest.mark.parametrize(
    "append_rows",
    [
        lambda table: pd.concat([table, table.agg(["mean", "std"])]),
        lambda table: pd.concat([table, table.agg(["std", "mean"]).round(2)]),
        lambda table: pd.concat([table, table.describe()]),
        lambda table: append_in_sequence(mask_at_random(table, 0.05)),
    ],
)
def test_warning_names_appended_rows(likert_items, append_rows, n, recwarn):
    GraphicalModel(append_rows(likert_items[:n]))
    message = recwarn.pop(gs.DataWarning).message
    assert "include the means and standard deviations" in str(message)
    assert str(message).endswith("'mean', 'std'.")


def test_row_labels_are_not_summarised_or_saved(data, tmp_path):
    data.loc["Zebedee"] = data.mean()
    with pytest.warns(gs.DataWarning, match="include the means of .* 'Zebedee'"):
        fit = GraphicalModel(data).fit(0.1)
    fit.save(tmp_path / "fit")
    with zipfile.ZipFile(tmp_path / "fit") as archive:
        assert not any(b"Zebedee" in archive.read(name) for name in archive.namelist())
    assert "include the means of" in get_summary_text(gs.load(tmp_path / "fit"))
    assert "Zebedee" not in get_summary_text(fit)


def test_midpoint_answers_and_imputed_means_cause_no_warning(likert_items, data):
    likert_items.iloc[-1] = 3
    GraphicalModel(likert_items)
    incomplete = mask_at_random(data, 0.3)
    incomplete.iloc[-1, 1:] = None
    GraphicalModel(incomplete.fillna(incomplete.mean()))
