"""Real NCCL, with several ranks on one GPU."""

import contextlib
import json
import socket
import sys
import time

import pytest

from support.bench import ROOT
from support.gpu import needs
from support.jobs import eventually

PROGRAM = ROOT / "tests/programs/torch_ranks.py"
STEPS = 16
MODES = pytest.mark.parametrize("mode", [[], ["--light"]], ids=["full", "light"])
pytestmark = [needs("torch"), pytest.mark.slow]


def line_of(comment):
    return next(number for number, line in enumerate(PROGRAM.read_text().splitlines(), 1) if line.endswith(comment))


def diagnosis(bench):
    done = bench.cutape("info", "out", "--format", "json", status=None)
    return json.loads(done.stdout)["diagnosis"] if done.returncode == 0 else None


@contextlib.contextmanager
def job(bench, mode, *arguments, watchdog=True):
    """What it prints is in the file "log". It is killed at the end."""
    with (bench.folder / "log").open("w") as log:
        words = [bench.command, "record", "-o", "out", *mode, "--", sys.executable, PROGRAM, *arguments]
        process = bench.start(*words, env={"TORCH_NCCL_ASYNC_ERROR_HANDLING": int(watchdog)}, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.stdin.close()
            process.wait(20)
            print((bench.folder / "log").read_text()[-4000:], bench.cutape("info", "out", status=None).stdout[-4000:])


def live_diagnosis(bench, process):
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        if found := diagnosis(bench):
            return found
        time.sleep(0.3)
    return None


def diagnosis_of_the_hang(bench, process):
    """On a busy machine, a rank can truly be absent for seconds as it starts, and that is not the planted fault."""
    eventually(lambda: "the hang begins" in (bench.folder / "log").read_text(), 60)
    return live_diagnosis(bench, process)


def assert_blames_rank_1(found, kind, line=None):
    assert found, "there is no diagnosis"
    assert (found["kind"], found["ranks"]) == (kind, [1]), found
    assert not line or found["places"][0]["location"]["line"] == line_of(line), found


@MODES
@pytest.mark.parametrize(
    ("how", "fault", "ranks", "line"),
    [
        ("ddp", "mismatch", 3, "the stray line"),
        ("fsdp", "mismatch", 3, "the stray line"),
        ("fsdp", "absent", 2, "the loading line"),
        ("mesh", "mismatch", 4, "the stray line"),
        ("mesh", "absent", 4, "the loading line"),
    ],
)
def test_a_hang_is_diagnosed_while_it_lasts_and_after_the_watchdog(bench, mode, how, fault, ranks, line):
    with job(bench, mode, how, fault, ranks) as process:
        live = diagnosis_of_the_hang(bench, process)
        process.wait(30)
    assert_blames_rank_1(diagnosis(bench), fault, line)
    assert f"cutape: diagnosis: {fault}; look at rank 1" in (bench.folder / "log").read_text()
    assert_blames_rank_1(live, fault, line)


@MODES
@pytest.mark.parametrize(
    ("how", "fault", "ranks"), [("ddp", "killed", 4), ("graph", "absent", 2), ("pipeline", "absent", 4)]
)
def test_a_hang_is_diagnosed_while_it_lasts_and_after_sigkill(bench, mode, how, fault, ranks):
    with job(bench, mode, how, fault, ranks, watchdog=False) as process:
        live = diagnosis_of_the_hang(bench, process)
        time.sleep(2)
    assert_blames_rank_1(live, "absent")
    assert_blames_rank_1(diagnosis(bench), "absent")
    assert ("had died" in diagnosis(bench)["text"]) == (fault == "killed")


def test_a_killed_rank_is_named_though_torchrun_stops_the_others_at_once(bench):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    done = bench.cutape(
        "record", "-o", "out", "--", sys.executable, *torchrun, PROGRAM, "ddp", "killed", status=1, timeout=90
    )
    print(done.stderr[-4000:])
    assert_blames_rank_1(diagnosis(bench), "absent")


@MODES
@pytest.mark.parametrize("how", ["mesh", "pipeline"])
def test_sends_receives_and_groups_are_matched_in_each_communicator(bench, mode, how):
    with job(bench, mode, how, "none", 4) as process:
        assert process.wait(90) == 0
    assert diagnosis(bench) is None
    rows = bench.recording().report["collectives"]
    print(rows)
    assert [row for row in rows if row["unmatched"]] == []

    def calls(operation, size):
        return [(row["ranks"], row["calls"]) for row in rows if (row["operation"], row["bytes"]) == (operation, size)]

    messages = [(4, 4 * STEPS)] if how == "mesh" else [(2, 2 * STEPS)] * 3
    assert calls("send", 1024) == calls("receive", 1024) == messages
    if how == "mesh":
        assert [calls("all-reduce", size) for size in (128, 256, 512)] == [[(2, 2 * STEPS)] * 2] * 3
    assert mode or all(row["timed"] == row["calls"] for row in rows)


@pytest.mark.alone
@MODES
@pytest.mark.parametrize(("how", "ranks"), [("ddp", 2), ("fsdp", 2), ("graph", 2), ("mesh", 4)])
def test_a_slow_rank_is_named_and_has_no_diagnosis(bench, mode, how, ranks):
    with job(bench, mode, how, "slow", ranks) as process:
        assert live_diagnosis(bench, process) is None
        assert process.wait(10) == 0
    assert diagnosis(bench) is None
    report = bench.recording().report
    print(report["collectives"], report["stragglers"])
    expected = {"all-gather", "reduce-scatter"} if how == "fsdp" else {"all-reduce"}
    assert expected <= {row["operation"] for row in report["collectives"] if row["count"] >= 14}
    assert [row for row in report["collectives"] if row["unmatched"]] == []
    worst = report["stragglers"][0]
    assert (worst["rank"], worst["cause"], worst["location"]["line"]) == (1, "line", line_of("the loading line"))
    assert worst["cost_ns"] == pytest.approx(worst["steps"] * 195e6, rel=0.3)
