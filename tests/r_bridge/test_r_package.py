"""The consistency of the R package with the Python package."""

import inspect
import re
from collections import ChainMap

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from tests.helpers import REPOSITORY_ROOT


def test_r_and_python_versions_match():
    description = (REPOSITORY_ROOT / "r_bridge" / "DESCRIPTION").read_text()
    assert f"Version: {gs.__version__}\n" in description


def test_r_and_citation_file_have_the_same_release_date():
    description = (REPOSITORY_ROOT / "r_bridge" / "DESCRIPTION").read_text()
    citation = (REPOSITORY_ROOT / "CITATION.cff").read_text("utf-8")
    (release_date,) = re.findall(r'^date-released: "(.*)"$', citation, re.M)
    assert f"Date: {release_date}\n" in description


def test_changelog_is_headed_by_the_release_of_the_citation_file():
    citation = (REPOSITORY_ROOT / "CITATION.cff").read_text("utf-8")
    changelog = (REPOSITORY_ROOT / "CHANGELOG.md").read_text("utf-8")
    (cited_release,) = re.findall(r'^version: (.*)\ndate-released: "(.*)"$', citation, re.M)
    assert re.findall(r"^## (\S+) \((.*)\)$", changelog, re.M)[0] == cited_release


def test_installed_r_vignette_was_rendered_from_the_current_source():
    package_directory = REPOSITORY_ROOT / "r_bridge"
    source = (package_directory / "vignettes" / "glassostat.Rmd").read_text("utf-8")
    assert (package_directory / "inst" / "doc" / "glassostat.Rmd").read_text("utf-8") == source


@pytest.mark.r
def test_saved_fit_loads_in_both_languages(data, tmp_path, run_with_r_package):
    fit = gs.GraphicalModel(data.to_numpy()).fit()
    path = tmp_path / "fit"
    fit.save(path)
    code = """
    fit <- refit(load_fit(path))
    save_fit(fit, path)
    mean_score(fit, x)
    """
    r_score = run_with_r_package(code, path=str(path), x=data.set_axis(range(8), axis=1))
    assert r_score == fit.score(data)
    pd.testing.assert_frame_equal(gs.load(path).edges, fit.edges)


@pytest.mark.r
def test_r_defaults_match_python_defaults(run_with_r_package):
    python_counterparts = {
        "glassostat": [gs.GraphicalModel, gs.GraphicalModel.fit],
        "glassostat_path": [gs.GraphicalModel.path],
        "neighborhoods": [gs.GraphicalModel.neighborhoods],
        "glassostat_joint": [gs.JointModel.fit],
        "glassostat_temporal": [gs.TemporalModel, gs.TemporalModel.fit],
        "compare_groups": [gs.compare],
        "bootstrap_network": [gs.Fit.bootstrap],
        "difference_test": [gs.Bootstrap.difference_test],
        "save_fit": [gs.Fit.save],
        "recovery": [gs.simulate.recovery],
        "plan_rows": [gs.simulate.plan, gs.simulate.recovery],
        "simulate_random": [gs.simulate.random],
        "simulate_scale_free": [gs.simulate.scale_free],
    }
    for name in ("inference", "bounds", "case_dropping", "redundant_items", "sample_posterior"):
        python_counterparts[name] = [getattr(gs.Fit, name)]
    for name in ("Auto", "EBIC", "CV", "StARS", "Rate"):
        python_counterparts[name] = [getattr(gs, name)]
    code = """sapply(function_names, simplify = FALSE, function(name) {
      # A default of NULL defers to Python's default.
      lapply(Filter(function(default) !is.name(default) && !is.null(default), formals(name)), eval)
    })"""
    r_defaults = run_with_r_package(code, function_names=np.array(list(python_counterparts)))
    for name, defaults in r_defaults.items():
        signatures = [inspect.signature(function) for function in python_counterparts[name]]
        python_parameters = ChainMap(*(signature.parameters for signature in signatures))
        for argument, value in defaults.items():
            assert np.array_equal(value, python_parameters[argument].default), (name, argument)
