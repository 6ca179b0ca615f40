"""The one channel for findings about the data or a fit: records that are formatted when shown."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from .errors import ConvergenceWarning, DataWarning, emit_warning

Severity: TypeAlias = Literal["note", "caution", "violation", "convergence"]
"""A note appears only in summaries; the others also warn. A violation withholds error bounds."""

_WARNING_CATEGORIES: dict[Severity, type[Warning]] = {
    "caution": DataWarning,
    "violation": DataWarning,
    "convergence": ConvergenceWarning,
}


class Diagnostic(ABC):
    """One finding. Each kind is a frozen dataclass whose fields are the measured values."""

    severity: Severity = "note"

    @abstractmethod
    def format_message(self) -> str:
        """Describe the finding, in the syntax of the caller's language."""

    def format_warning(self) -> str:
        """Describe it to the caller who has the data. Only this text may identify a row."""
        return self.format_message()


@dataclass(frozen=True)
class StoredMessage(Diagnostic):
    """A finding from a file of format 3, which stored the finished text."""

    text: str
    severity: Severity = "note"

    def format_message(self) -> str:
        return self.text


def emit_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Issue a warning for each diagnostic that is not a note."""
    for diagnostic in diagnostics:
        if diagnostic.severity != "note":
            emit_warning(diagnostic.format_warning(), _WARNING_CATEGORIES[diagnostic.severity])


def format_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[str]:
    """Return a paragraph of a summary for each diagnostic: the notes, and then the warnings."""
    notes = []
    warnings = []
    for diagnostic in diagnostics:
        if diagnostic.severity == "note":
            notes.append(diagnostic.format_message())
        else:
            warnings.append(f"Warning: {diagnostic.format_message()}")
    return notes + warnings
