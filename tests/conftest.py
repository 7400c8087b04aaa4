import importlib
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def _missing(reason):
    """A missing prerequisite skips a test on a user's machine, and fails it in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        _missing("needs the real corpora in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def need_module():
    def load(name):
        try:
            return importlib.import_module(name)
        except (ImportError, OSError):
            return _missing(f"needs the Python package {name}")

    return load


@pytest.fixture(scope="session")
def need_program():
    return lambda name: shutil.which(name) or _missing(f"needs the program {name}")


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """A folder with two minutes of synthetic speech from six voices. Copy it before changing it."""
    from nonlex.corpora.demo import generate

    folder = tmp_path_factory.mktemp("corpus") / "small"
    generate(folder, seed=1, recordings=18, duration_s=7.0, speakers=6)
    return folder


@pytest.fixture(scope="session")
def markup():
    """A name that a page, a template or LaTeX would act on if it were not kept as text."""
    return "<img src=x onerror=alert(1)>$\\bad{$ 'q' {{7*7}}"


# The programs of each browser, and the settings that keep it off the network.
BROWSERS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
    --disable-background-networking --disable-component-update --mute-audio"""
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    # A sound card that plays nothing, so that a machine needs none.
    "media.cubeb.force_mock_context": True,
}
# The pages forbid every outside address, so an attempt to load one shows as a violation.
WATCH = "() => addEventListener('securitypolicyviolation', (e) => console.error(e.blockedURI))"


def start_browser(name, program, driver):
    """A headless browser under Selenium, and the list that collects what its pages log."""
    from selenium import webdriver

    if name == "chromium":
        options = webdriver.ChromeOptions()
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in CHROMIUM_FLAGS.split() + ["--no-sandbox"] * as_root:
            options.add_argument(flag)
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        kind, service = webdriver.Chrome, webdriver.ChromeService(driver)
    else:
        options = webdriver.FirefoxOptions()
        options.add_argument("--headless")
        options.preferences.update(FIREFOX_PREFERENCES)
        kind, service = webdriver.Firefox, webdriver.FirefoxService(driver)
    options.binary_location, options.enable_bidi = program, True
    browser, logged = kind(options, service), []
    browser.command_executor.client_config.websocket_interval = 0.005
    browser.script.add_console_message_handler(lambda entry: logged.append(entry.text))
    browser.script.add_javascript_error_handler(lambda entry: logged.append(entry.text))
    browser.script.add_preload_script(WATCH)
    return browser, logged


class Tab:
    """A page in a browser. Elements are named by CSS selectors."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, address, width=1200, height=800):
        size = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, size)
        self.driver.get(address.as_uri() if isinstance(address, Path) else address)
        return self

    def value(self, expression):
        """The value of a JavaScript expression, which also sees the page's own variables."""
        target = {"context": self.driver.current_window_handle}
        answer = self.driver.script.evaluate(f"JSON.stringify({expression})", target, False)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"].get("value", "null"))

    def wait(self, condition):
        """The first true value of a function, or of a JavaScript expression."""
        from selenium.webdriver.support.wait import WebDriverWait

        ask = condition if callable(condition) else lambda: self.value(condition)
        return WebDriverWait(self.driver, 90, 0.05).until(lambda _: ask(), f"never: {condition}")

    def find(self, selector, index=0):
        return self.driver.find_elements("css selector", selector)[index]

    def texts(self, selector):
        """The text of each element that is shown."""
        shown = "[...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        return self.driver.execute_script(f"return {shown}.map((e) => e.innerText)", selector)

    def text(self, selector):
        return "".join(self.texts(selector)[:1])

    def click(self, selector, index=0):
        self.find(selector, index).click()

    def press(self, *keys):
        """Type text, and keys named in capitals, such as END. A capital letter is with Shift."""
        from selenium.webdriver import ActionChains, Keys

        chain = ActionChains(self.driver)
        for key in keys:
            if len(key) == 1 and key.isupper():
                chain.key_down(Keys.SHIFT).send_keys(key).key_up(Keys.SHIFT)
            else:
                chain.send_keys(getattr(Keys, key) if key.isupper() else key)
        chain.perform()

    def fits(self):
        """Whether the page needs no sideways scrolling."""
        return self.value("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, need_module, need_program):
    """Chromium, then Firefox. `parametrize("browser", ["chromium"], indirect=True)` picks one."""
    need_module("selenium")
    driver, logged = start_browser(request.param, *map(need_program, BROWSERS[request.param]))
    yield driver, logged
    driver.quit()


@pytest.fixture
def visit(browser):
    """Opens a path or an address. The test fails if the page logs, shows a dialog or calls out."""
    driver, logged = browser
    logged.clear()
    yield Tab(driver).open
    driver.get("about:blank")
    assert logged == []
