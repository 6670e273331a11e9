"""Running a script on a page in Chromium."""

import html
import json
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

_PROBE = """<!DOCTYPE html><iframe src="{name}" width="{width}" height="700"></iframe><pre></pre>
<script>
const pause = () => new Promise(done => setTimeout(done, 200));
onload = async () => {{
  await pause();
  const view = window.frames[0], page = view.document;
  const found = await (async () => {{ {script} }})().catch(error => ({{error: error.stack}}));
  document.querySelector("pre").textContent = JSON.stringify(found);
}};
</script>"""


def in_browser(path, script, width):
    """What the script returns. It has the `page`, its `view`, and `pause()`."""
    probe = path.with_name("probe.html")
    probe.write_text(_PROBE.format(name=path.name, width=width, script=script), "utf-8")
    command = [
        CHROMIUM,
        "--headless",
        "--no-sandbox",
        "--allow-file-access-from-files",
        "--disable-background-networking",
        "--hide-scrollbars",
        "--virtual-time-budget=5000",
        f"--user-data-dir={path.with_name('profile')}",
        "--dump-dom",
        probe.as_uri(),
    ]
    page = subprocess.run(command, check=True, capture_output=True, timeout=120).stdout.decode()
    found = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page)[1]))
    assert "error" not in found, found
    return found
