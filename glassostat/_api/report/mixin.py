"""The method with which every fit writes its report."""

from __future__ import annotations

import os
from typing import Any

import pandas as pd

from ..._reporting.summary import Reportable
from ..network_view import NetworkView


class ReportMixin(Reportable):
    """A fit that can be written as an HTML report."""

    state: Any

    def write_report(
        self,
        path: str | os.PathLike[str],
        *analyses: Any,
        title: str | None = None,
        groups: Any = None,
        descriptions: Any = None,
    ) -> None:
        """Write one HTML file that works offline, and holds no row of the data.

        It has a network to zoom, search and filter; a methods paragraph with references; the
        summary and its warnings; and tables of the edges and the centralities. It requires the
        extra ``report``, and allows at most 10,000 variables.

        Parameters
        ----------
        path
            The file. It is replaced only once the new one is complete.
        *analyses
            Any posterior, bootstrap, case dropping or comparison. Each gets a section.
        title
            The heading of the page.
        groups
            What colours the nodes, as in `plot`. By default it is the communities.
        descriptions
            A text for each variable, which the network shows and searches.
        """
        from .writer import write_report

        write_report(
            path,
            self.state,
            self.summary(),
            self._list_networks(),
            self._list_edge_tables(),
            analyses,
            title=title,
            groups=groups,
            descriptions=descriptions,
        )

    def _list_networks(self) -> list[tuple[str, NetworkView]]:
        """Return each network with its title, which is empty if there is only one."""
        raise NotImplementedError

    def _list_edge_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables by title. Θ is left out, since it would reveal variances."""
        return {
            title: view.edges.drop(columns="precision", errors="ignore")
            for title, view in self._list_networks()
        }
