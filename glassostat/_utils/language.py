"""The language of the caller, Python or R, in whose syntax messages spell code and values."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypeAlias

Language: TypeAlias = Literal["python", "r"]

_caller_language = ContextVar[Language]("caller_language", default="python")


def get_language() -> Language:
    """Return the language of the current caller."""
    return _caller_language.get()


@contextmanager
def use_language(language: Language) -> Iterator[None]:
    """Format the messages of this thread for `language`, within the block."""
    token = _caller_language.set(language)
    try:
        yield
    finally:
        _caller_language.reset(token)


def select_wording(*, python: str, r: str) -> str:
    """Return the wording for the language of the current caller."""
    return r if get_language() == "r" else python
