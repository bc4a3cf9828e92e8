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
from spvcheck.triage.finding import Where

pytestmark = pytest.mark.browser

FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
)  # fmt: skip

# Another page uses and measures a copy of it, in a frame as narrow as a phone.
PROBE = """<!doctype html><meta charset="utf-8"><pre id="seen"></pre>
<iframe width="400" height="800" sandbox="allow-same-origin SANDBOX" srcdoc="PAGE" onload="
  const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
  const box = query => page.querySelector(query).getBoundingClientRect();
  const downwards = (a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top;
  all('details').forEach(one => one.open = true);
  const visible = query => all(query).filter(one => one.checkVisibility());
  const filtered = fields => {
    const form = page.forms.filter;
    form.reset();
    for (const name in fields) form.elements[name].value = fields[name];
    form.dispatchEvent(new Event('input'));
    return visible('.group :is(h3, h4), article[id]').map(one => one.id || one.textContent);
  };
  seen.textContent = JSON.stringify({
    filters: visible('form').length,
    filtered: [
      {text: 'SHRUI  arith-to'}, {text: 'old-9'}, {status: 'still-there'}, {main: 'shows'}, {main: 'gone'},
      {status: 'new', main: 'untried'}, {text: 'nothing has this'}, {},
    ].map(filtered),
    title: page.title,
    order: all('article').sort(downwards).map(one => one.id),
    active: all('script:not(body > :last-child), img, link, iframe, object, [src], [onerror]').length,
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


@pytest.mark.parametrize("sandbox", ["allow-scripts", ""])
def test_the_page_in_a_browser(tmp_path, sandbox):
    main, arith = "24.0.0git", Where("convert-arith-to-spirv")
    findings = [
        samples.pictured(8, 4, (0, 32, False), (96, 32, True), id="known-1", known=True, count=0),
        samples.hostile(id="new-1", first_seen=30.0, affected=()),
        samples.written(id="new-2", title="arith.shrui", where=arith, affected=(main,), aliases=("old-9",)),
        samples.written(id="new-3", title="arith.shrui", where=Where("canonicalize"), clean=(main,)),
    ]
    summary = samples.summary(findings, text=samples.HOSTILE, fixed=[samples.hostile()])
    write_campaign(tmp_path, summary, findings)
    for finding in findings:
        write_finding(tmp_path / "findings" / finding.id, finding)
    probe = tmp_path / "probe.html"
    page = html.escape((tmp_path / "index.html").read_text())
    probe.write_text(PROBE.replace("SANDBOX", sandbox).replace("PAGE", page))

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

    assert seen["title"] == "spvcheck: 3 new findings in MLIR 22.1.8"
    assert seen["order"] == ["new-3", "new-2", "new-1", "known-1", ""]
    second = ["wrong-type (2)", "convert-arith-to-spirv", "new-2"]
    third, first = ["wrong-type (2)", "canonicalize", "new-3"], ["invalid-ir (1)", "new-1"]
    known = ["layout (1)", "known-1"]
    whole = [*third, *second[1:], *first, *known, "invalid-ir (1)"]
    assert seen["filters"] == bool(sandbox)
    assert seen["filtered"] == (
        [second, second, known, second, third, first, [], whole] if sandbox else [whole] * 8
    )
    assert "0 cases," not in seen["text"]
    assert seen["active"] == seen["overflow"] == 0
    for said in ("<script>document.title='ran'</script>", "arith.addi", "By storage class", "60.0%"):
        assert said in seen["text"]
    for link in seen["links"]:
        assert link[1:] in seen["ids"] if link.startswith("#") else (tmp_path / link).is_file()
    assert seen["inside"] < seen["limit"] < seen["outside"]
    assert [round(50 * width / sum(seen["shares"])) for width in seen["shares"]] == [30, 5, 15]
    assert seen["dots"] == 3
