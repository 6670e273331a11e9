"""The page, in Chromium: python benchmarks/page.py [CASE...]

A time runs from the change of a control until the new table has been painted. The case large reads
the server's peak memory, on Linux.
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright
from timing import report, run_python, spell

import esquadro as eq

_CHANGE = """async ([name, role]) => {
  const control = document.querySelector(`.column [data-pair="${name}"]`);
  const result = document.getElementById("result");
  const start = performance.now();
  const done = new Promise((resolve) => new MutationObserver(() => {
    if (result.getAttribute("aria-busy") === "false") requestAnimationFrame(resolve);
  }).observe(result, { attributes: true }));
  control.value = role;
  control.dispatchEvent(new Event("change", { bubbles: true }));
  await done;
  return (performance.now() - start) / 1000;
}"""


@contextmanager
def page_on(path):
    command = [sys.executable, "-m", "esquadro", "app", "--no-browser"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        try:
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(300_000)
            page.goto(server.stdout.readline().strip())
            start = time.perf_counter()
            with page.expect_file_chooser() as chooser:
                page.get_by_role("button", name="Open data").click()
            chooser.value.set_files(path)
            page.wait_for_selector("#result table")
            seconds = time.perf_counter() - start
            print(f"{path.stat().st_size / 1e6:,.0f} MB, copied and summarised: {spell(seconds)}")
            page.evaluate(_CHANGE, ["PESNAS", "response"])
            page.click("#go-fit")
            page.wait_for_selector("#result >> text=Least squares")
            yield page, server
        finally:
            server.terminate()


def terms():
    herd = eq.simulate_herd()
    names = [name for name in herd.columns if name not in ("PESNAS", "gc")]
    with tempfile.TemporaryDirectory() as folder:
        herd.write_csv(path := Path(folder) / "herd.csv")
        command, _, _ = run_python("-m", "esquadro", "fit", path, "PESNAS ~ . - gc")
        with page_on(path) as (page, _):
            times = []
            for name in names:  # Each is a model that the server has not seen.
                page.wait_for_timeout(700)
                times.append(page.evaluate(_CHANGE, [name, "predictor"]))
    print(f"A change of terms: {spell(statistics.median(times))}; at worst {spell(max(times))}")
    report("The command fit", command, statistics.median(times), 4)


def large():
    rows = eq.simulate_herd().write_csv().encode()
    for size in (5e8, 2e9):
        with tempfile.TemporaryDirectory() as folder:
            with (path := Path(folder) / "herd.csv").open("wb") as stream:
                stream.write(rows)
                while stream.tell() < size:
                    stream.write(rows.partition(b"\n")[2])
            with page_on(path) as (page, server):
                seconds = page.evaluate(_CHANGE, ["A", "predictor"])
                status = Path(f"/proc/{server.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10
        print(f"  A change of terms: {spell(seconds)}. The server's peak memory: {peak} MB")


if __name__ == "__main__":
    for case in sys.argv[1:] or ["terms", "large"]:
        globals()[case]()
