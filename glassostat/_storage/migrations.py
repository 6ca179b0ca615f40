"""Rewrite the JSON content of an older format as that of the next one."""

from collections.abc import Callable
from typing import Any

from .._covariance.transforms import NormalScoreTransform

Node = dict[str, Any]
Decoder = Callable[[Any], Any]
"""Rebuilds a value, such as an index, whose JSON form is the same in all formats."""


def migrate_format_3(node: Any, decode: Decoder) -> Any:
    """Return the content of format 4, converting children before their parents."""
    if isinstance(node, list):
        return [migrate_format_3(item, decode) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: migrate_format_3(child, decode) for key, child in node.items()}
    match node["type"]:
        case "fit":
            return _convert_messages(node)
        case "method":
            return _convert_method(node)
        case "margins":
            return _convert_margins(node, decode)
        case "bootstrap":
            return _convert_bootstrap(node, len(decode(node["names"])))
    return node


def _convert_messages(fit: Node) -> Node:
    """Format 3 has four lists of finished text where format 4 has diagnostics."""
    diagnostics = []
    if fit["table"]:
        diagnostics += _wrap_messages(fit["table"].pop("notes"), "note")
        diagnostics += _wrap_messages(fit["table"].pop("cautions"), "caution")
    diagnostics += _wrap_messages(fit.pop("alerts")["parts"], "violation")
    sampling_diagnostics = _wrap_messages(fit.pop("row_notes")["parts"], "note")
    return fit | {
        "diagnostics": {"type": "tuple", "parts": diagnostics},
        "sampling_diagnostics": {"type": "tuple", "parts": sampling_diagnostics},
    }


def _wrap_messages(texts: list[str], severity: str) -> list[Node]:
    return [{"type": "stored_message", "text": text, "severity": severity} for text in texts]


def _convert_method(method: Node) -> Node:
    """Format 3 has one record for all methods; in format 4 each has its own tag."""
    if method["name"] == "polychoric":
        return {"type": "polychoric", "is_ordinal": method["ordinal"]}
    return {"type": method["name"]}


def _convert_margins(margins: Node, decode: Decoder) -> Node:
    """Format 3 has optional, equally likely quantiles, to which format 4's transform is fitted.

    The transform is inserted as an object, which decoding passes through.
    """
    quantiles = margins.pop("quantiles")
    if quantiles is None:
        return margins | {"transform": {"type": "identity_transform"}}
    return margins | {"transform": NormalScoreTransform.from_values(decode(quantiles), None)}


def _convert_bootstrap(bootstrap: Node, node_count: int) -> Node:
    """In format 3 a network is always of partial correlations, and does not know its size."""
    network = {
        "type": "partial_correlation_network",
        "node_count": node_count,
        "keys": bootstrap["fitted"]["codes"],
        "weights": bootstrap["fitted"]["partial"],
    }
    return bootstrap | {"fitted": network}
