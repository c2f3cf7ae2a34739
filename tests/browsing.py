"""A report in headless Chromium, used as a reader would."""

import base64
import csv
import json
import os
import shutil
from io import BytesIO

from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait

FLAGS = "headless disable-gpu disable-quic no-first-run mute-audio hide-scrollbars "
FLAGS += "disable-background-networking disable-component-update disable-sync"
RANKING = """return [...document.querySelectorAll("#ranked tr")].map((row) =>
    [row.querySelector("button"), ...row.querySelectorAll("td")].map((cell) => cell.textContent))"""


class Reader:
    """Saved files go to the folder `downloads`."""

    def __init__(self, downloads, logs_requests=True):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS.split() + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        logs = {"browser": "ALL", "performance": "ALL" if logs_requests else "OFF"}
        options.set_capability("goog:loggingPrefs", logs)
        service = webdriver.ChromeService(shutil.which("chromedriver"))
        self.browser, self.downloads = webdriver.Chrome(options, service), downloads
        self.run, self.command = self.browser.execute_script, self.browser.execute_cdp_cmd
        saving = {"behavior": "allow", "downloadPath": str(downloads)}
        self.command("Browser.setDownloadBehavior", saving)

    def open(self, folder, width=1280):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.command("Emulation.setDeviceMetricsOverride", screen)
        self.browser.get((folder / "report.html").as_uri())
        return self

    def faults(self):
        """The console's messages, and requests for anything but a report, since the last call."""
        log = self.browser.get_log
        events = [json.loads(entry["message"])["message"] for entry in log("performance")]
        sent = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
        addresses = [request["request"]["url"] for request in sent]
        foreign = [a for a in addresses if not (a.startswith("data:") or a.endswith("report.html"))]
        return log("browser") + foreign

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def __call__(self, selector):
        return self.browser.find_element("css selector", selector)

    def wait(self, condition):
        return WebDriverWait(self.browser, 20, 0.02).until(lambda _: condition())

    def ranking(self):
        """Each row's cells by its name, in order."""
        return {name: cells for name, *cells in self.run(RANKING)}

    def levels(self):
        """The first number of each row that has a plain one."""
        firsts = {name: cells[0].replace("−", "-") for name, cells in self.ranking().items()}
        return {name: float(text) for name, text in firsts.items() if text[0] not in "≤–"}

    def fill(self, selector, text):
        self(selector).send_keys(webdriver.Keys.CONTROL, "a")
        self(selector).send_keys(str(text), webdriver.Keys.ENTER)

    def point(self, selector, *parts):
        """Click at one point, or drag between two; each is parts of the width and height."""
        box = self.run(
            "arguments[0].scrollIntoView({block: 'center'});"
            "return arguments[0].getBoundingClientRect()",
            self(selector),
        )
        pixels = [
            {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in parts
        ]
        events = ["mouseMoved", "mousePressed", "mouseMoved", "mouseReleased"]
        for n, event in enumerate(events):
            held = {"button": "left", "buttons": 1, "clickCount": 1} if n else {}
            self.command("Input.dispatchMouseEvent", {"type": event, **pixels[-(n > 1)], **held})

    def map(self):
        """The map's pixels."""
        address = self.run("return document.getElementById('map').toDataURL()")
        return Image.open(BytesIO(base64.b64decode(address.partition(",")[2])))

    def saved(self, button):
        """The file that pressing `button` saves."""
        for file in self.downloads.iterdir():
            file.unlink()
        self(button).send_keys(webdriver.Keys.ENTER)
        kinds = (".csv", ".png")
        return self.wait(lambda: [f for f in self.downloads.iterdir() if f.suffix in kinds])[0]

    def saved_table(self, button):
        return list(csv.DictReader(self.saved(button).read_text("utf-8-sig").splitlines()))
