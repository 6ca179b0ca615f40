"""Invalid arguments raise an error whose message names the cause."""

import numpy as np
import pytest

import glassostat as gs
from glassostat import GraphicalModel


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: GraphicalModel(data.rename(columns={"b": "a"})), "duplicates of 'a'"),
        (
            lambda data: GraphicalModel(data.assign(a=data.a[:200], b=data.b[200:])),
            "'a' and 'b' are never observed",
        ),
        (lambda data: GraphicalModel(data.corr()), "from_covariance"),
        (lambda data: GraphicalModel(data[:1]), "two rows are needed; got 1"),
        (lambda data: GraphicalModel(data[:0]), "two rows are needed; got 0"),
        (lambda data: GraphicalModel(data["a"].to_numpy()), r"shape \(400,\)"),
        (lambda data: GraphicalModel("data.csv"), "got type str"),
        (lambda data: GraphicalModel(data, columns=["a", "z"]), "'z'"),
        (lambda data: GraphicalModel(data, method="person"), "'person'"),
        (
            lambda data: GraphicalModel(data.assign(a=data.a[1:]), missing="raise"),
            "missing values: 'a'",
        ),
        (lambda data: GraphicalModel(data, method="kendall", missing="em"), "not 'kendall'"),
        (lambda data: GraphicalModel(data, method=np.cov, covariates="a"), "Make them variables"),
        (lambda data: GraphicalModel(data, method="spearman", center=False), "center=False"),
        (lambda data: GraphicalModel(data, method=lambda table: np.eye(3)), "8×8"),
        (
            lambda data: GraphicalModel(data, covariates=data["a"] * 2),
            "determined by the covariates: 'a'",
        ),
        (lambda data: GraphicalModel(data, covariates=data["a"][:9]), "9 rows"),
        (lambda data: GraphicalModel(data, penalty_weights={("a", "z"): 1}), "'z'"),
        (
            lambda data: GraphicalModel(data, penalty_weights={("a", "b"): -2}),
            r"\('a', 'b'\) is -2",
        ),
        (lambda data: GraphicalModel(data, penalty_weights={("a", "b"): np.nan}), "is nan"),
        (
            lambda data: GraphicalModel(data, penalty_weights={("a", "b"): 2, ("b", "a"): 3}),
            "symmetric.* 2.0.* 3.0",
        ),
        (lambda data: GraphicalModel(data, penalty_weights=np.triu(np.ones((8, 8)))), "symmetric"),
        (lambda data: GraphicalModel(data, penalty_weights=np.ones((3, 3))), "8×8"),
        (lambda data: GraphicalModel(data).fit(-0.1), "-0.1"),
        (lambda data: GraphicalModel(data).fit(np.nan), "nan"),
        (lambda data: GraphicalModel(data).fit([0.1]), r"\[0.1\]"),
        (lambda data: GraphicalModel(data).path(10), "sequence of numbers, not 10"),
        (lambda data: GraphicalModel(data).fit().bootstrap(clusters="a"), "a value for each row"),
        (lambda data: GraphicalModel(data).fit("bic"), "'bic'"),
        (lambda data: GraphicalModel(data).fit(0.1, solver="admm"), "'admm'"),
        (lambda data: GraphicalModel(data).fit(0.1, tol=0), "tol"),
        (lambda data: GraphicalModel(data).fit(0.1, max_iter=2.5), "2.5"),
        (lambda data: GraphicalModel(data).fit(gs.CV(groups=[1, 2])), "400 rows"),
        (lambda data: GraphicalModel(data[:5]).fit(0), "rank 4"),
        (lambda data: GraphicalModel(data[:5]).fit(0, solver="cvxpy"), "rank 4"),
        (
            lambda data: GraphicalModel(data[:5], penalty_weights=np.zeros((8, 8))).fit(0.1),
            "rank 4",
        ),
        (
            lambda data: GraphicalModel(data.assign(b=data.a), penalty_weights={("a", "b"): 0}).fit(
                0.1
            ),
            "rank 7",
        ),
        (lambda data: GraphicalModel.from_covariance(data), "square"),
        (lambda data: GraphicalModel.from_covariance([[1, 0], [0, -2]]), r"\(1, 1\) is -2"),
        (lambda data: GraphicalModel.from_covariance([[1, 0.2], [0.3, 1]]), r"\(0, 1\) is 0.2"),
        (
            lambda data: GraphicalModel.from_covariance([[1, np.nan], [np.nan, 1]]),
            r"entry \(0, 1\) is nan",
        ),
        (
            lambda data: GraphicalModel.from_covariance(data.cov().rename(index={"c": "z"})),
            "'c'.*'z'",
        ),
        (lambda data: GraphicalModel.from_covariance(data.cov()).fit(), "pass nobs"),
        (lambda data: GraphicalModel.from_covariance(data.cov()).fit(0.1).llf, "pass nobs"),
        (lambda data: GraphicalModel.from_covariance(data.cov(), 400).fit("cv"), "needs the rows"),
        (
            lambda data: GraphicalModel.from_covariance(data.cov(), 400).fit().bootstrap(),
            "needs the rows",
        ),
    ],
)
def test_invalid_argument_raises_error_naming_cause(data, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(data)
