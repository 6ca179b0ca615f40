"""Report a depth or a fixed total that the model's method does not allow for."""

from .._utils.diagnostic import Diagnostic
from .._utils.text import format_argument


class RowMultiplier(Diagnostic):
    """The table is one of counts or of parts of a whole, and the method takes it at face value."""

    severity = "violation"

    def format_message(self) -> str:
        return (
            "The rows look like counts of varying depth, or parts of a whole. A row's total then "
            "links all columns, whatever their real dependence. Use "
            f"{format_argument('method', 'counts')}."
        )
