"""Chromium, which can resolve no name and so reaches only loopback."""

import os
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.programs import program

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def _until(self, condition):
        """A page may reload itself at any moment."""
        return WebDriverWait(self.driver, 90, 0.2, [WebDriverException]).until(condition)

    def find(self, selector):
        return self._until(lambda driver: driver.find_element(By.CSS_SELECTOR, selector))

    def click(self, selector):
        self._until(lambda driver: driver.find_element(By.CSS_SELECTOR, selector).click() or True)

    def sees(self, selector, text):
        self._until(lambda driver: text in driver.find_element(By.CSS_SELECTOR, selector).text)

    def look(self, name):
        """It must fit a phone and a desk. SCREENSHOTS names a folder for the pictures."""
        for label, width in (("phone", 375), ("desk", 1100)):
            self._resize(width, 700)
            wide, high = self.driver.execute_script(
                "const e = document.documentElement; return [e.scrollWidth, e.scrollHeight]"
            )
            assert wide <= width, f"{name} scrolls sideways on a {label}"
            if folder := os.environ.get("SCREENSHOTS"):
                self._resize(width, high)
                self.driver.save_screenshot(str(Path(folder, f"{name}-{label}.png")))

    def _resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


@contextmanager
def browser(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in (*_FLAGS, f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield Browser(driver)
