import numpy as np
import pytest

import glassostat as gs
from glassostat._utils.errors import EstimationError
from glassostat._utils.replicates import ReplicateRunner


def raise_or_return(task):
    if isinstance(task, Exception):
        raise task
    return task


def build_runner(*tasks):
    return ReplicateRunner(raise_or_return, tasks, None, "")


def test_estimation_errors_are_counted_and_warned_of_once():
    runner = build_runner(1, EstimationError("a"), np.linalg.LinAlgError("b"), EstimationError("a"))
    with pytest.warns(gs.ConvergenceWarning, match="1 of 4 .* 2 failed: a 1 failed: b") as caught:
        assert list(runner.iter_results()) == [1, None, None, None]
    assert len(caught) == 1
    assert runner.failures == {"a": 2, "b": 1}


def test_other_errors_end_the_run():
    with pytest.raises(ValueError, match=r"^shapes differ$"):
        list(build_runner(1, ValueError("shapes differ")).iter_results())


def test_run_without_any_result_raises():
    with pytest.raises(gs.NoSolutionError, match=r"No resample could be fitted\. singular"):
        list(build_runner(gs.NoSolutionError("singular")).iter_results())


def test_required_results_raise_the_first_failure():
    with pytest.raises(gs.NoSolutionError, match=r"^singular$"):
        list(build_runner(1, gs.NoSolutionError("singular")).require_results())


def test_failed_permutations_count_as_extreme(data):
    groups = np.arange(400) % 2
    data.loc[groups == 1, "a"] *= -1
    call_count = 0

    def estimate_covariance(rows):
        nonlocal call_count
        call_count += 1
        if call_count in (20, 30, 40):  # after the calls that fit the observed groups
            raise ZeroDivisionError
        return rows.cov()

    with pytest.warns(gs.ConvergenceWarning, match="3 failed: method raised ZeroDivisionError"):
        result = gs.compare(data, groups, method=estimate_covariance, n_permutations=39)
    assert result.pvalue == (1 + 3) / 40


def test_failed_trials_count_as_not_recovered():
    with pytest.warns(gs.ConvergenceWarning, match="4 failed: No optimum exists"):
        table = gs.simulate.recovery(gs.simulate.chain(6, 0.5), [4, 100], penalty=0, trials=4)
    assert table["sensitivity"].tolist() == [0, 1]
    assert table["n_edges"].isna().tolist() == [True, False]
