"""The runner of every resampling loop, and its failure policy.

A replicate is one resample, permutation, fold, jackknife group or simulated sample. It fails if
its observations give no estimate, which it reports by raising `EstimationError` or `LinAlgError`.
Any other exception is a fault in the call or in the code, and ends the run.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from .diagnostic import Diagnostic, emit_diagnostics
from .errors import EstimationError
from .parallel import run_tasks

Result = TypeVar("Result")

_MAX_REASONS_SHOWN = 5


@dataclass(frozen=True)
class FailedReplicates(Diagnostic):
    """The number of failed replicates for each reason, out of `replicate_count`."""

    failures: dict[str, int]
    replicate_count: int
    severity = "convergence"

    def format_message(self) -> str:
        reasons = Counter(self.failures).most_common(_MAX_REASONS_SHOWN)
        details = " ".join(f"{count:,} failed: {reason}" for reason, count in reasons)
        fitted_count = self.replicate_count - sum(self.failures.values())
        return f"{fitted_count:,} of {self.replicate_count:,} resamples were fitted. {details}"


class ReplicateRunner(Generic[Result]):
    """Calls `fit_replicate` on each task, in parallel, and streams the results in order."""

    def __init__(
        self,
        fit_replicate: Callable[[Any], Result],
        tasks: Sequence[Any],
        n_jobs: int | None,
        label: str,
    ) -> None:
        self._outcomes = run_tasks(partial(_try_replicate, fit_replicate), tasks, n_jobs, label)
        self._replicate_count = len(tasks)
        self._failures = Counter[str]()

    @property
    def failures(self) -> dict[str, int]:
        """The number of failed replicates so far for each reason, most frequent first."""
        return dict(self._failures.most_common())

    def iter_results(self) -> Iterator[Result | None]:
        """Yield None for a failed replicate. Finally, warn if any failed, or raise if all did."""
        for outcome in self._outcomes:
            if not isinstance(outcome, ValueError):
                yield outcome
                continue
            self._failures[str(outcome) or type(outcome).__name__] += 1
            if self._failures.total() == self._replicate_count:
                raise type(outcome)(f"No resample could be fitted. {outcome}")
            yield None
        if self._failures:
            emit_diagnostics([FailedReplicates(self.failures, self._replicate_count)])

    def require_results(self) -> Iterator[Result]:
        """Raise the first failure, for a statistic that is undefined without every replicate."""
        for outcome in self._outcomes:
            if isinstance(outcome, ValueError):
                raise outcome
            yield outcome


def _try_replicate(fit_replicate: Callable[[Any], Result], task: Any) -> Result | ValueError:
    try:
        return fit_replicate(task)
    except (EstimationError, np.linalg.LinAlgError) as error:
        return error.with_traceback(None)  # its frames would keep the replicate's arrays alive
