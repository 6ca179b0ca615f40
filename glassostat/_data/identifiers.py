"""Signs that an integer column labels subjects or other units."""

import re

import numpy as np

# Of an identifier's values, the fraction that have the most common number of rows. A measurement,
# such as age, has unequal counts.
_MIN_BALANCED_FRACTION = 0.8

# "id" must be a separate word, so that "lipid" and "PID" do not match.
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])id($|[\W_]))|[a-z]I[Dd]$"
    r"|(?i:^(subj(ect)?|participant|patient|respondent|person|record|row)"
    r"[\W_]?(id|no|nr|num|number|code)?$)"
)


def is_identifier_name(name: object) -> bool:
    """Return whether a column's name is one such as "subject_id"."""
    return isinstance(name, str) and bool(_IDENTIFIER_NAME.search(name))


def is_balanced(counts: np.ndarray) -> bool:
    """Return whether most values have the same number of rows, above 1, given their `counts`."""
    count_frequencies = np.bincount(counts)[2:]
    return bool(count_frequencies.max(initial=0) >= _MIN_BALANCED_FRACTION * len(counts))
