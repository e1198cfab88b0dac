"""Take docs/inspector.png, of the demo's story: `python scripts/screenshot.py`. Needs chromium."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import memd
from memd.cli.story import story

PICTURE = Path(__file__).parents[1] / "docs" / "inspector.png"
SPACE, QUESTION = "ana", "Where does Ana work?"


def photograph(link: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": 1360, "height": 912}, device_scale_factor=2, color_scheme="dark"
        )
        page.goto(link)
        page.get_by_label("Question").fill(QUESTION)
        page.keyboard.press("Enter")
        page.locator(".card:has(.score)").first.click()
        page.locator("#note .graph").wait_for()
        page.mouse.move(0, 0)
        page.screenshot(path=PICTURE)


def main() -> None:
    with tempfile.TemporaryDirectory() as data_dir, memd.blocking.embedded(data_dir) as memory:
        memory.send(story(SPACE))
        memory.recall(space=SPACE, wait_ms=60_000)
        command = [Path(sys.executable).with_name("memd"), "inspect", "--data-dir", data_dir]
        environment = {name: value for name, value in os.environ.items() if "MEMD_" not in name}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as page:
            try:
                photograph(page.stdout.readline().strip())
            finally:
                page.terminate()


if __name__ == "__main__":
    main()
