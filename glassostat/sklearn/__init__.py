"""Drop-in replacements for scikit-learn's graphical lasso: only the import changes."""

from .._utils.errors import import_optional

import_optional("sklearn", "Install it with: pip install scikit-learn")

from ._cv import GraphicalLassoCV  # noqa: E402
from ._estimator import GraphicalLasso, graphical_lasso  # noqa: E402

__all__ = ["GraphicalLasso", "GraphicalLassoCV", "graphical_lasso"]
