"""The example data of the manual."""

import pandas as pd

_VOTER_COLUMN_NAMES = {"PID": "party", "selfLR": "views"}


def load_voters() -> pd.DataFrame:
    """Return six answers of 944 respondents to the 1996 American National Election Study.

    The data are in the public domain, and are read from statsmodels' `anes96`.

    Returns
    -------
    DataFrame
        `party` (0 to 6) and `views` (1 to 7) run from left to right. `vote` is 0 for Clinton and 1
        for Dole. `age` is in years, and `educ` (1 to 7) and `income` (1 to 24) are ordinal.

    Examples
    --------
    >>> load_voters().shape
    (944, 6)
    """
    from statsmodels.datasets import anes96

    survey = anes96.load_pandas().data.rename(columns=_VOTER_COLUMN_NAMES)
    return survey[["party", "views", "vote", "age", "educ", "income"]]
