import json
import random
import sqlite3
from dataclasses import replace

import pytest
from campaign.toy import run_campaign

from spvcheck.campaign.folder import finding_paths, read_findings
from spvcheck.campaign.merging import merge
from spvcheck.campaign.sketch import EXACT_LIMIT, Sketch
from spvcheck.campaign.summary import read_summary
from spvcheck.cli import main
from spvcheck.compilers.recipe import CutModule, Deserialize, Optimize, Recipe, Serialize, WrapModule
from spvcheck.errors import InputError
from spvcheck.records import json_text
from spvcheck.triage.finding import read_finding

ODD_VALUES = [None, True, -1, 1.5, 10**30, "", "../x", [], [None], {}, {"a": None}]


@pytest.fixture
def campaign(toy, tmp_path):
    toy.plant("x")
    run_campaign(tmp_path / "campaign", 60)
    return tmp_path / "campaign"


def sketch_of(values):
    sketch = Sketch()
    sketch.add(values)
    return sketch


@pytest.mark.parametrize("count", [0, 1, EXACT_LIMIT, EXACT_LIMIT + 1, 30_000, 170_000, 600_000])
def test_sketches_count_merge_and_store(count):
    chance = random.Random(count)
    values = [chance.getrandbits(64) for _ in range(count)]
    whole = sketch_of(values)
    assert whole.count() == pytest.approx(count, rel=0.02 if count > EXACT_LIMIT else 0)
    merged = sketch_of(values[: count // 10])
    merged.merge(Sketch.from_json(sketch_of(values[count // 20 :]).to_json()))
    assert merged.to_json() == whole.to_json()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_finding_survives_its_file(campaign, tmp_path, encoding):
    steps = (
        Optimize(("--a", "--b")),
        CutModule(),
        WrapModule("Physical64", "OpenCL"),
        Serialize(),
        Deserialize(),
    )
    (found,) = read_findings([campaign])
    finding = replace(
        found, recipe=Recipe("module {} // é", steps), affected=("19.1.7",), release=19, aliases=("old",)
    )
    (tmp_path / "finding.json").write_text(json_text(finding.to_json()), encoding, newline="\r\n")
    assert read_finding(tmp_path / "finding.json") == finding


def test_findings_are_found_at_every_level(campaign):
    (path,) = campaign.glob("findings/*/finding.json")
    assert [finding_paths(place) for place in (path, *path.parents[:3])] == [[path]] * 4


def test_a_folder_of_other_things_is_no_baseline(tmp_path):
    assert read_findings([tmp_path]) == []
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="neither a campaign nor a folder of findings"):
        read_findings([tmp_path])


@pytest.mark.parametrize("name", ["summary.json", "findings/*/finding.json"])
def test_no_field_of_a_stored_file_gives_an_internal_error(campaign, name, capsys, monkeypatch):
    monkeypatch.setenv("SPVCHECK_DEBUG", "1")
    (path,) = campaign.glob(name)
    stored = json.loads(path.read_text())
    refusals = 0
    for field in stored:
        for value in ODD_VALUES:
            path.write_text(json.dumps({**stored, field: value}))
            status = main(["report", str(campaign)])
            if status == 2:
                assert f"{path}: " in capsys.readouterr().err
                refusals += 1
    assert refusals > 5 * len(stored)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b"\xff\x00\xfe", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "Expected `object`, got `array`"),
        (b"{}", "missing required field `format`"),
        (b'{"format": 3}', "format 3 is from a newer spvcheck"),
    ],
    ids=range(6),
)
def test_unreadable_files_are_named(tmp_path, content, message):
    (tmp_path / "summary.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"summary\.json: .*{message}"):
        read_summary(tmp_path)
    with pytest.raises(InputError, match=message):
        read_finding(tmp_path / "summary.json")


def test_an_id_cannot_name_another_folder(campaign):
    (path,) = finding_paths(campaign)
    path.write_text(json.dumps({**json.loads(path.read_text()), "id": "../../elsewhere"}))
    with pytest.raises(InputError, match=r"matching regex .* at `\$\.id`"):
        read_finding(path)


def test_a_newer_or_damaged_store_is_refused(campaign):
    database = sqlite3.connect(campaign / "campaign.sqlite")
    database.execute("PRAGMA user_version = 3")
    database.close()
    with pytest.raises(InputError, match="newer spvcheck"):
        run_campaign(campaign, 100)
    (campaign / "campaign.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="damaged"):
        run_campaign(campaign, 100)


def test_campaigns_on_other_tools_do_not_merge(campaign, tmp_path):
    run_campaign(tmp_path / "other", 10, seed=2)
    path = tmp_path / "other/summary.json"
    stored = json.loads(path.read_text())
    stored["tools"]["mlir"] = "19.1.7"
    path.write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"mlir is 19\.1\.7, not absent"):
        merge([campaign, tmp_path / "other"])


def test_report_renders_again_what_was_deleted(campaign):
    files = {path: path.read_bytes() for path in campaign.rglob("*") if path.is_file()}
    for path in files:
        if path.suffix not in (".json", ".sqlite"):
            path.unlink()
    assert main(["report", str(campaign)]) == 1
    assert {path: path.read_bytes() for path in files} == files


def test_a_finding_that_a_users_file_showed_too_reads_back(campaign):
    (path,) = finding_paths(campaign)
    drawn = read_finding(path)
    both = drawn.filed_as(drawn.id, replace(drawn, family="files"))
    path.write_text(json_text(both.to_json()))
    assert read_finding(path).signatures == both.signatures != drawn.signatures
