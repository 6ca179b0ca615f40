"""Report that a fit's rows are not the caller's, but were derived from them."""

from .._utils.diagnostic import Diagnostic


class DerivedRows(Diagnostic):
    """The fit is part of a larger model, which transformed the rows."""


class InnovationRows(DerivedRows):
    """The contemporaneous network of a temporal fit."""

    def format_message(self) -> str:
        return "The rows are the innovations of a vector autoregression."


class PooledGroupRows(DerivedRows):
    """The common network of a joint fit."""

    def format_message(self) -> str:
        return "The rows are those of all groups, without each group's own means and scales."
