"""The methods that a model accepts by name."""

from .._utils.text import format_argument
from .copula import Copula
from .methods import Counts, Feature, Kendall, Method, Nonparanormal, Pearson, Polychoric, Spearman
from .robust import Cellwise, StudentT

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Pearson(),
        StudentT(),
        Cellwise(),
        Copula(),
        Counts(),
        Spearman(),
        Kendall(),
        Nonparanormal(),
        Polychoric(),
    )
}


def format_methods_with(feature: Feature) -> str:
    """List the methods that support a feature, for a message."""
    first, *others = (name for name, method in METHODS.items() if feature in method.supports)
    return " or ".join([format_argument("method", first), *(f'"{name}"' for name in others)])
