import os
import shutil

import pytest

BROWSER_NAMES = ("google-chrome", "chromium")
BROWSER_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1300,1100",
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Headless Chromium without a network. With REQUIRE_BROWSER, its absence is a failure."""
    browser_path = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    driver_path = shutil.which("chromedriver")
    if not (browser_path and driver_path):
        stop_test = pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip
        stop_test("not installed: chromium, chromedriver")

    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = browser_path
    for flag in (*BROWSER_FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox refuses root
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        driver.set_network_conditions(offline=True, latency=0, throughput=0)
        yield driver
