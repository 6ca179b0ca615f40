"""The detection of columns that measure nothing."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat import GraphicalModel

ROW_INDICES = np.arange(400)
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "column", "kind"),
    [
        ("subject_id", RNG.choice(10**6, 400, replace=False), "an identifier"),
        ("subject_id", RNG.integers(40, size=400), "an identifier"),
        ("SubjectID", ROW_INDICES // 80, "an identifier"),
        ("participant", RNG.integers(101, 106, 400), "an identifier"),
        ("x", ROW_INDICES // 4 * 7, "an identifier"),
        ("Unnamed: 0", RNG.choice(5000, 400, replace=False), "a row number"),
        ("x", np.where(ROW_INDICES == 3, np.nan, ROW_INDICES), "a row number"),
        ("x", np.where(ROW_INDICES == 200, np.nan, ROW_INDICES), "a row number"),
        ("x", RNG.permutation(np.where(ROW_INDICES == 0, np.nan, ROW_INDICES)), "a row number"),
        ("x", 1000 + 10 * ROW_INDICES, "a row number"),
        (
            "x",
            RNG.choice(pd.date_range("2023-06", "2024-06").strftime("%Y%m%d").astype(int), 400),
            "dates",
        ),
    ],
)
def test_warning_names_column(data, name, column, kind, tmp_path):
    message = f"Column '{name}' looks like {kind}"
    with pytest.warns(gs.DataWarning, match=message):
        model = GraphicalModel(data.assign(**{name: column}))
    model.fit(0.1).save(tmp_path / "fit")
    assert message in " ".join(str(gs.load(tmp_path / "fit").summary()).split())


def test_integer_measurements_cause_no_warning(likert_items, rng, recwarn):
    measurements = likert_items.assign(
        lipid=rng.integers(100, 300, 600),
        party_id=rng.integers(7, size=600),
        body_mass_index=rng.integers(18, 40, 600),
        population=rng.integers(19_500_000, 20_500_000, 600),
        age=rng.integers(18, 80, 600),
    )
    for name in ("age", "a"):
        GraphicalModel(measurements.sort_values(name))
    assert not recwarn.list
