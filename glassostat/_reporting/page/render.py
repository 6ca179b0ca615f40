"""Render a report as one page that loads nothing."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from ..._utils.errors import import_optional
from ..diagram import colors
from ..diagram.content import Diagram
from .content import Section, encode_table
from .network import build_plot, encode_diagram

_SCRIPT_NAMES = ("dom.js", "tables.js", "canvas.js", "network.js")
_INSTALL_INSTRUCTIONS = (
    'A report requires the extra "report": run pip install ".[report]" in the glassostat source '
    "directory. In R, run install_glassostat() again."
)


def require_report_extra() -> None:
    """Raise ImportError, with installation instructions, if a library is missing."""
    for module in ("bokeh", "jinja2"):
        import_optional(module, _INSTALL_INSTRUCTIONS)


def render_page(
    diagram: Diagram, network_titles: list[str], sections: Sequence[Section], **context: Any
) -> bytes:
    """Fill the template. `context` has its other variables, all of which it escapes."""
    from bokeh.resources import Resources
    from jinja2 import Environment, StrictUndefined

    bokeh_scripts = Resources(mode="inline", components=["bokeh"]).js_raw
    scripts = ["\n".join(bokeh_scripts), "\n".join(map(_read_asset, _SCRIPT_NAMES))]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["encode_table"] = encode_table
    page = environment.from_string(_read_asset("page.html")).render(
        sections=sections,
        diagram=encode_diagram(diagram, network_titles),
        plot=build_plot(),
        colors=colors,
        style=_read_asset("page.css"),
        scripts=scripts,
        script_hashes=list(map(_hash_script, scripts)),
        **context,
    )
    return page.encode("utf-8", "xmlcharrefreplace")  # a name can have a lone surrogate


def _read_asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _hash_script(script: str) -> str:
    """Return the digest by which the page's content security policy permits a script."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
