"""The report in a browser without a network."""

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

import glassostat as gs

TIMEOUT = 60  # seconds
HOSTILE_NAMES = [
    "</script><script>window.injected=1</script>",
    "<img src=x onerror=window.injected=1>",
    "<!--<script>",
    "\"'&amp;<b>",
    "{{ 7*7 }} ${1} @x{safe}",
    "$$\\alpha$$ (.*[",
    "__proto__",
    "größe 名前 😀",
]


class ReportPage:
    """The open report, as a user and as Bokeh see it."""

    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())
        self.wait_until(lambda: self.get_texts("#status")[0])

    def wait_until(self, condition):
        WebDriverWait(self.browser, TIMEOUT, 0.05).until(lambda _: condition())

    def find_element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def get_texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def get_column(self, layer, column):
        script = "return Bokeh.documents[0].get_model_by_name(arguments[0]).data[arguments[1]]"
        return self.browser.execute_script(script, layer, column)

    def count_edges(self):
        return [len(self.get_column(layer, "width")) for layer in ("positive", "negative")]

    def get_view(self):
        """Return the limits of x and of y, shape (2, 2)."""
        script = """const plot = Bokeh.documents[0].get_model_by_name("plot");
            return [plot.x_range, plot.y_range].map(range => [range.start, range.end])"""
        return np.array(self.browser.execute_script(script))

    def get_view_width(self):
        return np.ptp(self.get_view()[0])

    def move_to_label(self, index):
        """Return an action that moves the pointer to the node of a label."""
        canvas = self.find_element("#canvas")
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
        position = np.array([self.get_column("labels", axis)[index] for axis in "xy"])
        scale = canvas.size["width"] / self.get_view_width()
        x, y = scale * (position - self.get_view().mean(axis=1))
        return ActionChains(self.browser).move_to_element_with_offset(canvas, round(x), round(-y))

    def assert_no_errors_or_requests(self):
        messages = self.browser.get_log("browser")
        assert [entry for entry in messages if entry["level"] in ("WARNING", "SEVERE")] == []
        assert self.browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_hostile_labels_stay_text(browser, data, tmp_path):
    data = data.set_axis(HOSTILE_NAMES, axis=1)
    group_labels = HOSTILE_NAMES[:2]
    fit = gs.JointModel(data, np.tile(group_labels, 200)).fit(0.1, similarity=0.01)
    path = tmp_path / "report.html"
    title = "</title><b>"
    fit.write_report(
        path,
        fit.bootstrap(2),
        title=title,
        groups=np.repeat(group_labels, 4),
        descriptions=HOSTILE_NAMES[::-1],
    )
    page = ReportPage(browser, path)
    assert [browser.title, *page.get_texts("h1")] == [title, title]
    assert page.get_texts("#tabs button") == group_labels
    assert page.get_texts("#group option")[1:] == group_labels
    assert page.get_texts(".data-table th")[2:4] == group_labels
    assert set(page.get_texts("td.variable")) == set(HOSTILE_NAMES)
    labels = page.get_column("labels", "text")
    assert sorted(label.rstrip("…") for label in labels) == sorted(n[:24] for n in HOSTILE_NAMES)

    name = HOSTILE_NAMES[1]
    page.move_to_label(labels.index(name[:24] + "…")).click().perform()
    assert page.get_texts("#tooltip") == [f"{name}\n{HOSTILE_NAMES[-2]}\n{group_labels[0]}"]
    assert page.get_texts("#selected-name") == [name]
    assert {HOSTILE_NAMES[0], HOSTILE_NAMES[2]} <= set(page.get_texts("#neighbors span"))
    page.find_element("#search").send_keys("(.*[")
    assert page.get_texts("#matches span:nth-child(2)") == [HOSTILE_NAMES[2], HOSTILE_NAMES[5]]

    assert page.get_texts("img, b") == []
    assert browser.execute_script("return window.injected") is None
    page.assert_no_errors_or_requests()


def test_two_thousand_nodes_can_be_zoomed_searched_and_filtered(browser, rng, tmp_path):
    rows = rng.standard_normal((150, 40, 50))
    for index in range(1, 50):  # 40 chains, in which every fifth edge is negative
        rows[..., index] += (0.8 if index % 5 else -0.8) * rows[..., index - 1]
    table = pd.DataFrame(rows.reshape(150, 2000)).add_prefix("gene")
    fit = gs.GraphicalModel(table, serial=False).fit(0.5)
    weights = fit.edges["partial_correlation"]
    fit.write_report(tmp_path / "report.html")
    page = ReportPage(browser, tmp_path / "report.html")
    assert len(page.get_column("nodes", "x")) == 2000
    assert page.count_edges() == [sum(weights > 0), sum(weights < 0)]
    canvas = page.find_element("#canvas")
    full_image = canvas.screenshot_as_png

    full_width = page.get_view_width()
    page.find_element("#zoom-in").click()
    assert page.get_view_width() == pytest.approx(full_width / 1.6)
    origin = ScrollOrigin.from_element(canvas)
    wheel = ActionChains(browser).key_down(Keys.CONTROL).scroll_from_origin(origin, 0, -300)
    wheel.key_up(Keys.CONTROL).perform()
    page.wait_until(lambda: page.get_view_width() < 0.99 * full_width / 1.6)
    left = page.get_view()[0, 0]
    ActionChains(browser).drag_and_drop_by_offset(canvas, -100, 0).perform()
    page.wait_until(lambda: page.get_view()[0, 0] > left)
    assert canvas.screenshot_as_png != full_image

    page.find_element("#search").send_keys("gene123")
    assert page.get_texts("#matches .count") == ["11 matches"]
    page.find_element("#search").send_keys(Keys.ENTER)
    neighbors = set(fit.graph["gene123"])
    assert set(page.get_texts("#neighbors span:nth-child(2)")) == neighbors
    page.wait_until(lambda: set(page.get_column("labels", "text")) == {"gene123", *neighbors})
    assert page.get_view_width() < full_width / 4
    Select(page.find_element("#radius")).select_by_value("1")
    assert len(page.get_column("nodes", "x")) == 1 + len(neighbors)
    page.find_element("#deselect").click()

    page.find_element("#threshold").send_keys(Keys.PAGE_UP * 4)
    threshold = float(page.get_texts("#threshold-value")[0])
    assert 0 < sum(weights >= threshold) < sum(weights > 0)
    assert page.count_edges() == [sum(weights >= threshold), sum(weights <= -threshold)]
    Select(page.find_element("#sign")).select_by_visible_text("Negative")
    assert page.count_edges() == [0, sum(weights <= -threshold)]
    Select(page.find_element("#group")).select_by_visible_text("Community 2")
    assert len(page.get_column("nodes", "x")) == sum(fit.communities() == 2)

    page.find_element(".data-table th.real button").click()
    assert page.get_texts(".data-table td.real")[0] == f"{weights.max():.3f}"
    page.find_element(".data-table input").send_keys("gene1999")
    row_count = fit.graph.degree["gene1999"]
    assert page.get_texts(".data-table .count")[0] == f"{row_count} of {row_count} rows"
    page.assert_no_errors_or_requests()


def test_tabs_switch_between_directed_and_undirected_networks(browser, data, tmp_path):
    data["b"] += 0.6 * data["h"].shift(fill_value=0)
    fit = gs.TemporalModel(data).fit()
    fit.write_report(tmp_path / "report.html")
    page = ReportPage(browser, tmp_path / "report.html")
    assert len(page.get_column("arrowheads", "xs")) == fit.temporal.n_edges > 0
    page.find_element("#tabs button:nth-child(2)").click()
    assert page.get_column("arrowheads", "xs") == []
    assert sum(page.count_edges()) == fit.contemporaneous.n_edges
    page.assert_no_errors_or_requests()


def test_network_without_edges_is_drawn(browser, data, tmp_path):
    gs.GraphicalModel(data[["a"]]).fit().write_report(tmp_path / "report.html")
    page = ReportPage(browser, tmp_path / "report.html")
    assert page.get_column("labels", "text") == ["a"]
    page.assert_no_errors_or_requests()
