"""Real campaigns, with real worker processes, on the real mlir-opt."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from campaign.commands import TOOLS, essence, finish, is_gone, lines, spvcheck, start, wait_for, workers_of
from distributed import Client

from spvcheck.cli import main

CAMPAIGN = ["fuzz", "--family", "types", "--cases", 300, "--seed", 3, *TOOLS]


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    done = spvcheck(*CAMPAIGN, "--jobs", 1, "--out", folder, "--json")
    assert done.returncode == 1, done.stderr
    return folder, lines(done.stdout)


def test_a_campaign_leaves_its_documented_files(baseline):
    folder, (*findings, last) = baseline
    summary = json.loads((folder / "summary.json").read_text())
    assert sum(summary["verdicts"].values()) == 300
    assert summary["verdicts"]["error"] == 0
    assert [one["id"] for one in findings] == [one["id"] for one in summary["findings"]] == last["new"]
    assert sum(one["count"] for one in findings) >= summary["verdicts"]["fail"] > 0
    assert {"index.html", "junit.xml", "summary.md"} <= set(os.listdir(folder))
    for finding in findings:
        assert sorted(os.listdir(finding["folder"])) == [
            "finding.json",
            "report.md",
            "repro.mlir",
            "repro.sh",
        ]


def test_every_finding_replays_and_the_reference_has_none_of_them(baseline, capsys):
    folder, (*findings, _) = baseline
    assert main(["replay", str(folder), "--json", *TOOLS]) == 1
    replayed = {one["id"]: one["reproduces"] for one in lines(capsys.readouterr().out)}
    assert replayed == {one["id"]: True for one in findings}
    main(["replay", str(folder), "--json", "--subject", "reference"])
    assert not any(one["reproduces"] for one in lines(capsys.readouterr().out))


def test_known_findings_are_not_new(baseline, tmp_path, capsys):
    words = [*map(str, CAMPAIGN), "--known", str(baseline[0]), "--out", str(tmp_path)]
    assert main(words) == 0
    assert f"0 new, {len(baseline[1]) - 1} still there, 0 fixed" in capsys.readouterr().out


@pytest.mark.slow
def test_known_findings_that_are_not_tried_pass_on_to_the_next_campaign(baseline, tmp_path, capsys):
    between, merged, after = (str(tmp_path / name) for name in ("between", "merged", "after"))
    main(
        ["fuzz", "--family", "modules", "--cases", "1", "--known", str(baseline[0]), "--out", between, *TOOLS]
    )
    assert capsys.readouterr().out.count("untried: ") <= 6 < len(baseline[1]) - 1
    main(["merge", between, "--out", merged])
    assert main([*map(str, CAMPAIGN), "--known", merged, "--out", after]) == 0
    assert f"0 new, {len(baseline[1]) - 1} still there, 0 fixed" in capsys.readouterr().out

    main(["fuzz", "--family", "types", "--cases", "2", "--out", between, *TOOLS])
    assert os.listdir(tmp_path / "between" / "untried") == []


@pytest.mark.slow
def test_two_workers_a_dead_one_and_kill_9_change_nothing(baseline, tmp_path):
    run = start(*CAMPAIGN, "--jobs", 2, "--out", tmp_path, env={**os.environ, "PYTHONHASHSEED": "5"})
    wait_for(lambda: workers_of(run.pid))[0].kill()
    wait_for(lambda: list(tmp_path.glob("findings/[a-z]*/finding.json")))
    children = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    finish(run)
    wait_for(lambda: all(map(is_gone, children)))
    assert spvcheck("fuzz", "--cases", 300, "--jobs", 2, "--out", tmp_path, *TOOLS).returncode == 1
    assert essence(tmp_path) == essence(baseline[0])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_stops_with_a_report_and_the_folder_is_locked_until_then(tmp_path, number, capsys):
    words = ["fuzz", "--family", "types", "--jobs", "1", "--time", "1h", "--out", str(tmp_path), *TOOLS]
    run = start(*words, "--seed", 3)
    wait_for(lambda: list(tmp_path.glob("findings/[a-z]*/finding.json")))
    assert main(words) == 2
    assert "in use" in capsys.readouterr().err
    run.send_signal(number)
    done = finish(run)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert done.returncode == 1
    assert summary["verdicts"]["pass"] > 0
    assert summary["new"][0] in done.stdout


@pytest.mark.parametrize("victim", ["campaign", "worker"])
def test_a_hung_tool_does_not_outlive_kill_9(wrapper, tmp_path, victim):
    pids = tmp_path / "pids"
    hangs = wrapper(
        f"if '@f0' in source: print(os.getpid(), file=open({str(pids)!r}, 'a'), flush=True); time.sleep(600)"
    )
    run = start("fuzz", "--family", "types", "--jobs", 1, "--mlir-opt", hangs, "--out", tmp_path / "out")
    tool = psutil.Process(int(wait_for(lambda: pids.exists() and pids.read_text().split())[0]))
    (run if victim == "campaign" else workers_of(run.pid)[0]).kill()
    try:
        wait_for(lambda: is_gone(tool))
    finally:
        run.terminate()
        finish(run)


def test_a_deadline_cuts_a_unit_short_and_testing_nothing_is_status_3(wrapper, tmp_path, capsys):
    hangs = wrapper("if '@f0' in source: time.sleep(600)")
    words = ["fuzz", "--family", "types", "--jobs", "1", "--time", "0.5s", "--out", str(tmp_path)]
    assert main([*words, "--mlir-opt", hangs]) == 3
    assert "nothing was tested" in capsys.readouterr().err


def test_a_folder_that_is_no_campaign_is_left_untouched(tmp_path, capsys):
    (tmp_path / "thesis.tex").write_text("mine")
    assert main(["fuzz", "--out", str(tmp_path)]) == 2
    assert "not a campaign" in capsys.readouterr().err
    assert main(["fuzz", "--out", str(tmp_path / "thesis.tex")]) == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("thesis.tex", "mine")]


def test_a_campaign_does_not_resume_on_other_tools(baseline, tmp_path, capsys):
    folder = shutil.copytree(baseline[0], tmp_path / "copy")
    assert main(["fuzz", "--out", str(folder), "--subject", "reference"]) == 2
    assert "other tools" in capsys.readouterr().err
    assert essence(folder) == essence(baseline[0])


def test_shards_of_the_reference_merge_and_find_nothing(tmp_path, capsys):
    words = ["fuzz", "--subject", "reference", "--family", "types", "--cases", "101", "--jobs", "1"]
    for index in "01":
        assert main([*words, "--seed", "1", "--shard", f"{index}/2", "--out", str(tmp_path / index)]) == 0
    capsys.readouterr()
    merging = ["merge", str(tmp_path / "0"), str(tmp_path / "1"), "--out", str(tmp_path / "all"), "--json"]
    assert main(merging) == 0
    (summary,) = lines(capsys.readouterr().out)
    assert (sum(summary["verdicts"].values()), summary["shards"]) == (101, ["1/2", "2/2"])
    assert main(merging) == 2


@pytest.fixture
def cluster(tmp_path):
    """A scheduler on loopback: its address, and a function that adds a worker."""
    file = tmp_path / "scheduler.json"
    with ExitStack() as started:

        def dask(role, *words, **environment):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", *words]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
            process = subprocess.Popen(
                command, stderr=subprocess.DEVNULL, env={**os.environ, **environment}, cwd=tmp_path
            )
            started.enter_context(process)
            started.callback(process.kill)
            return process

        dask("scheduler", "--port", "0")
        client = started.enter_context(Client(scheduler_file=str(file), set_as_default=False))

        def add_worker(**environment):
            present = set(client.nthreads())
            worker = dask(
                "worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path, **environment
            )
            wait_for(lambda: set(client.nthreads()) - present)
            return worker

        yield client.scheduler.address, add_worker


@pytest.mark.slow
def test_dask_refuses_other_tools_survives_a_kill_and_equals_a_local_run(baseline, cluster, tmp_path):
    address, add_worker = cluster
    validator = tmp_path / "spirv-val"
    validator.write_text("#!/bin/sh\necho SPIRV-Tools v2099.1\n")
    validator.chmod(0o755)
    add_worker(SPVCHECK_SPIRV_VAL=str(validator))
    refused = spvcheck(*CAMPAIGN, "--scheduler", address, "--out", tmp_path / "refused")
    assert refused.returncode == 3
    assert "spirv_val is 2099.1" in refused.stderr

    victim = add_worker()
    run = start(*CAMPAIGN, "--scheduler", address, "--out", tmp_path / "out")
    (orphan,) = wait_for(lambda: workers_of(victim.pid))
    victim.kill()
    wait_for(lambda: is_gone(orphan))
    add_worker()
    add_worker()
    done = finish(run)
    assert done.returncode == 1
    assert "Refused the Dask worker" in done.stderr
    assert essence(tmp_path / "out") == essence(baseline[0])
