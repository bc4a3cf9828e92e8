"""index.html as Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from rendering import samples

from spvcheck.campaign.folder import write_campaign, write_finding

pytestmark = pytest.mark.browser

FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
)  # fmt: skip

# The page may run no script, so another one measures a copy of it in a frame as narrow as a phone.
PROBE = """<!doctype html><meta charset="utf-8"><pre id="seen"></pre>
<iframe width="400" height="800" srcdoc="PAGE" onload="
  const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = query => page.querySelector(query).getBoundingClientRect();
  const downwards = (a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top;
  all('details').forEach(one => one.open = true);
  seen.textContent = JSON.stringify({
    title: page.title,
    order: all('article').sort(downwards).map(one => one.id),
    active: all('script, img, link, iframe, object, [src], [onerror]').length,
    links: all('a').map(one => one.getAttribute('href')),
    ids: all('[id]').map(one => one.id),
    text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    limit: box('.layout .limit').left, inside: box('.layout .element').right,
    outside: box('.layout .bad').left,
    shares: all('.stack i').map(one => one.getBoundingClientRect().width),
    dots: all('.timeline circle').length,
  })"></iframe>
"""


def test_the_page_in_a_browser(tmp_path):
    findings = [
        samples.pictured(8, 4, (0, 32, False), (96, 32, True), id="known-1", known=True),
        samples.hostile(id="new-1", first_seen=30.0),
    ]
    summary = samples.summary(findings, text=samples.HOSTILE, fixed=[samples.hostile()])
    write_campaign(tmp_path, summary, findings)
    for finding in findings:
        write_finding(tmp_path / "findings" / finding.id, finding)
    probe = tmp_path / "probe.html"
    probe.write_text(PROBE.replace("PAGE", html.escape((tmp_path / "index.html").read_text())))

    chromium = shutil.which("chromium")
    assert chromium, "this test needs chromium on PATH"
    flags = [
        *FLAGS,
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    done = subprocess.run(
        [chromium, *flags, "--dump-dom", probe.as_uri()],
        capture_output=True,
        text=True,
        timeout=180,
        check=True,
    )
    seen = json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', done.stdout, re.DOTALL)[1]))

    assert seen["title"] == "spvcheck: 1 new finding in MLIR 22.1.8"
    assert seen["order"] == ["new-1", "known-1", ""]
    assert seen["active"] == seen["overflow"] == 0
    for said in ("<script>document.title='ran'</script>", "arith.addi", "By storage class", "60.0%"):
        assert said in seen["text"]
    for link in seen["links"]:
        assert link[1:] in seen["ids"] if link.startswith("#") else (tmp_path / link).is_file()
    assert seen["inside"] < seen["limit"] < seen["outside"]
    assert [round(50 * width / sum(seen["shares"])) for width in seen["shares"]] == [30, 5, 15]
    assert seen["dots"] == 2
