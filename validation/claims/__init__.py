"""The registered claims. Each module of this package lists its own in `CLAIMS`."""

import importlib
import pkgutil

CLAIMS = {
    claim.name: claim
    for module in pkgutil.iter_modules(__path__)
    for claim in importlib.import_module(f"{__name__}.{module.name}").CLAIMS
}
