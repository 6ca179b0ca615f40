"""The detection of numeric codes for missing values."""

import pytest

import glassostat as gs
from glassostat import GraphicalModel


@pytest.mark.parametrize(
    "missing_codes", [[-9], [9], [98, 99], [-1], [-9, 99], [7, 8, 9], [-8, -9]]
)
def test_warning_lists_missing_value_codes(likert_items, rng, missing_codes):
    coded_items = likert_items.copy()
    for name in "bf":
        coded_items[name] = likert_items[name].mask(
            rng.random(600) < 0.03, rng.choice(missing_codes, 600)
        )
    formatted_codes = ", ".join(map(str, sorted(missing_codes)))
    with pytest.warns(gs.DataWarning, match=f"In 'b', 'f', the values? {formatted_codes} repeat"):
        GraphicalModel(coded_items)


def test_warning_names_covariate_with_missing_value_code(rng, tmp_path):
    dose = rng.standard_normal(500)
    table = gs.simulate.chain(4, 0.5).sample(500, seed=0).add(dose, axis=0).assign(dose=dose)
    GraphicalModel(table, covariates=["dose"])
    table.loc[:2, "dose"] = 99
    message = "In the covariate 'dose', the value 99 repeats"
    with pytest.warns(gs.DataWarning, match=message):
        model = GraphicalModel(table, covariates=["dose"])
    model.fit(0.1).save(tmp_path / "fit")
    assert message in str(gs.load(tmp_path / "fit").summary())


def test_counts_and_irregular_scales_cause_no_warning(rng):
    for _ in range(30):
        GraphicalModel(rng.poisson(rng.uniform(1, 4, 10), (300, 10)))
    for scale in ([0, 1, 3, 9], [1, 3, 5, 7, 9], [-2, -1, 1, 2], [-1, 0, 1], range(1, 10)):
        GraphicalModel(rng.choice(scale, (300, 5)))


@pytest.mark.parametrize("zero_fraction", [0.5, 0.9, 0.99])
def test_sparse_genes_cause_no_missing_code_warning(rng, recwarn, zero_fraction):
    is_expressed = rng.random((500, 100)) > zero_fraction
    for levels in (rng.normal(6, 0.2, (500, 100)), rng.geometric(0.4, (500, 100))):
        genes = is_expressed * levels
        GraphicalModel(genes[:, genes.any(axis=0)])
    assert not [warning for warning in recwarn if "code" in str(warning.message)]


def test_code_is_found_beside_rare_symptom_and_reported_only_if_repeated(rng):
    symptoms = (rng.random((500, 4)) < 0.1).astype(float)
    symptoms[:6, 0] = 99
    symptoms[6, 0] = 98
    with pytest.warns(gs.DataWarning, match="In 0, the value 99 repeats"):
        GraphicalModel(symptoms)
