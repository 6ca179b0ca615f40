"""The bounds of Ravikumar, Wainwright, Raskutti and Yu (arXiv:0811.3628), with corrections.

They apply to the paper's estimator: ``standardize=False, center=False`` and unit penalty weights.
"""

from ._constants import Constants, constants
from ._guarantee import Guarantee, guarantee
from ._tails import BoundedMoments, Standardized, SubGaussian, Tail, TailFunction
from ._witness import Lemma, Witness, witness

__all__ = [
    "BoundedMoments",
    "Constants",
    "Guarantee",
    "Lemma",
    "Standardized",
    "SubGaussian",
    "Tail",
    "TailFunction",
    "Witness",
    "constants",
    "guarantee",
    "witness",
]
