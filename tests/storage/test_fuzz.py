"""A short run of the fuzzer."""

from .fuzz.cases import CASE_RUNNERS
from .fuzz.runner import run_cases

CASE_COUNT = 100


def test_mutated_input_gives_valid_result_or_documented_error():
    results = run_cases(list(CASE_RUNNERS), range(CASE_COUNT), seed=0)
    assert [result for result in results if result.outcome == "failed"] == []
    assert len(results) == CASE_COUNT * len(CASE_RUNNERS)
    # Some edits must pass validation, or else the follow-up calls would never run.
    accepted_kinds = {result.kind for result in results if result.outcome == "accepted"}
    assert accepted_kinds == {"signed_edit", "format_3_edit", "wire"}
