"""One journey through the explorer in Firefox. Playwright cannot drive its ESR builds."""

import os
import shutil

import polars as pl
import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.explorer.conftest import TIMEOUT_MS

OFFLINE_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}
REPORT = (
    "Hello, the printer on the second floor jams after a few pages, and then its display says "
    "that the toner is low, although we changed the cartridge only last week."
)


@pytest.fixture
def firefox(tmp_path):
    """A headless Firefox that downloads to `tmp_path`."""
    browser_path = shutil.which("firefox-esr") or shutil.which("firefox")
    driver_path = shutil.which("geckodriver")
    if not (browser_path and driver_path):
        pytest.skip("needs Firefox and geckodriver on PATH")
    options = FirefoxOptions()
    options.binary_location = browser_path
    options.add_argument("--headless")
    downloads = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    for name, value in (OFFLINE_PREFERENCES | downloads).items():
        options.set_preference(name, value)
    # Without this variable, a release build ignores services.settings.server.
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with Firefox(options, FirefoxService(driver_path, env=environment)) as driver:
        yield driver


def wait_until(driver, condition):
    wait = WebDriverWait(driver, TIMEOUT_MS / 1000, 0.1, [StaleElementReferenceException])
    return wait.until(lambda _: condition())


def wait_for_element(driver, selector, text=""):
    """Return the first element that matches `selector` and contains `text`, once nothing loads."""

    def find_element():
        if driver.find_elements(By.CSS_SELECTOR, "[aria-busy], .loading"):
            return None
        elements = driver.find_elements(By.CSS_SELECTOR, selector)
        return next((element for element in elements if text in element.text), None)

    return wait_until(driver, find_element)


def test_log_in_search_select_save_and_export(serve_source, firefox, tickets, tmp_path):
    firefox.get(serve_source(tickets, "0123456789abcdef"))
    wait_for_element(firefox, ".label.node")

    wait_for_element(firefox, "#query").send_keys(REPORT, Keys.ENTER)
    wait_for_element(firefox, "button.wide", "Show more").send_keys(Keys.ENTER)
    wait_for_element(firefox, ".hits li:nth-child(40)")
    hits = tickets.similar(text=REPORT, k=40)
    shown_hits = firefox.find_elements(By.CSS_SELECTOR, ".hits li")
    assert [hit.get_dom_attribute("data-id") for hit in shown_hits] == [hit.id for hit in hits]
    assert "token" not in firefox.current_url
    assert "printer" not in firefox.current_url
    wait_for_element(firefox, ".document-link").click()
    assert wait_for_element(firefox, ".reader .full").text == hits[0].text

    topic = tickets.table().filter(id=hits[0].id)["topic"].item()
    expected_ids = tickets.table().filter(topic=topic)["id"].to_list()
    wait_for_element(firefox, ".reader a.chip").click()
    wait_for_element(firefox, ".heading", f"{len(expected_ids)} documents")
    wait_for_element(firefox, ".tabs a", "Profile").click()
    wait_for_element(firefox, ".variable", "product")
    wait_for_element(firefox, "button", "Name as a group").click()
    wait_for_element(firefox, "dialog input").send_keys("Printers", Keys.ENTER)
    wait_for_element(firefox, "#panel h2", "Printers")
    assert len(tickets.group("Printers")) == len(expected_ids)

    firefox.refresh()
    wait_for_element(firefox, "button", "Export").click()
    wait_for_element(firefox, "dialog button", "Download").click()
    workbook = tmp_path / "Printers.xlsx"
    # Firefox creates an empty file, and replaces it when the download is complete.
    wait_until(firefox, lambda: workbook.exists() and workbook.stat().st_size)
    assert pl.read_excel(workbook)["id"].to_list() == expected_ids
