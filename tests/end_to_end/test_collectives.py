"""Collectives, hangs and stragglers: of real recordings, of a stand-in for NCCL, and of simulated jobs."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from support.bench import FIXTURES, messages

HANG = FIXTURES / "tapes/nccl_ranks/hang"
SLOW = FIXTURES / "tapes/nccl_ranks/slow"


def as_json(bench, *words):
    return json.loads(bench.cutape(*words, "--format", "json").stdout)


def select(bench, folder, query):
    bench.cutape("export", folder, "-o", "run.sqlite")
    with closing(sqlite3.connect(bench.folder / "run.sqlite")) as database:
        return database.execute(query).fetchall()


def two_ranks(bench, case):
    rank = f"WORLD_SIZE=2 {bench.program('nccl_cases')} {case}"
    return ["sh", "-c", f"exec 3<&0; RANK=0 {rank} <&3 & RANK=1 {rank}; status=$?; wait; exit $status"]


def test_a_real_mismatch_is_explained_after_the_watchdog_has_aborted_it(bench):
    found = as_json(bench, "info", HANG)["diagnosis"]
    assert (found["kind"], found["ranks"]) == ("mismatch", [0, 1])
    assert [place["ranges"] for place in found["places"]] == [["step", "metrics"], ["step", "backward"]]
    assert found["waited_ns"] == pytest.approx(4.8e9, rel=0.03)
    screen = bench.cutape("info", HANG, "--rank", 1).stdout
    assert 'Rank 0 called a broadcast of 4,194,304 bytes from rank 1, in "step" > "metrics".' in screen
    assert 'Rank 1 called an all-reduce (sum, bf16) of 2,099,200 bytes, in "step" > "backward".' in screen
    assert select(bench, HANG, "select count(*) from collectives where state = 'aborted'") == [(3,)]


def test_a_real_mismatch_that_nccl_ran_past_is_traced_to_its_line_in_a_light_recording(bench):
    found = as_json(bench, "info", FIXTURES / "tapes/nccl_ranks/light")["diagnosis"]
    assert (found["kind"], found["ranks"]) == ("mismatch", [1])
    assert found["places"][0]["location"]["text"] == "dist.broadcast(metrics, 0)  # the stray line"


def test_the_report_leads_with_a_diagnosis_or_a_fault(bench):
    assert bench.cutape("report", HANG).stdout.startswith("diagnosis: mismatch; look at ranks 0-1\n")
    assert as_json(bench, "report", HANG)["diagnosis"] == as_json(bench, "info", HANG)["diagnosis"]
    assert as_json(bench, "report", SLOW)["diagnosis"] is None
    fault, suspects, *_ = bench.cutape("report", FIXTURES / "tapes/fault.tape").stdout.splitlines()
    assert fault.startswith("GPU fault: cudaErrorLaunchFailure")
    assert "crash()" in suspects


def test_the_window_of_a_step_has_the_idle_time_before_its_first_work(bench):
    report = as_json(bench, "report", SLOW, "--rank", 1, "--range", "step:5")
    (load,) = (row for row in report["ranges"] if row["name"] == "load")
    advice = report["advice"][0]
    assert (advice["rule"], '"load"' in advice["evidence"]) == ("gpu-idle", True)
    assert advice["at_stake_ns"] == pytest.approx(load["total_ns"], rel=0.1)


def test_a_real_slow_rank_is_named_and_its_waits_add_up_to_the_kernels(bench):
    assert as_json(bench, "info", SLOW)["diagnosis"] is None
    report = as_json(bench, "report", SLOW)
    worst = report["stragglers"][0]
    assert (worst["rank"], worst["range"]) == (1, ["step", "load"])
    assert worst["cost_ns"] == pytest.approx(worst["late_count"] * 40e6, rel=0.1)
    rows = report["collectives"]
    assert (rows[0]["operation"], rows[0]["bytes"], rows[0]["count"]) == ("all-reduce", 2_099_200, 29)
    assert rows[0]["wait_ns"] == pytest.approx(29 * 40e6, rel=0.1)
    in_kernels = sum(each["total_ns"] for each in report["kernels"] if each["name"].startswith("nccl"))
    assert sum(row["wait_ns"] + row["transfer_ns"] for row in rows) == pytest.approx(in_kernels, rel=1e-4)
    assert "all-reduce 2.10 MB bf16" in bench.cutape("report", SLOW, "--by", "collective").stdout


@pytest.mark.parametrize("name", ["trace.json", "trace.pftrace"])
def test_the_timeline_links_the_kernels_of_each_collective(bench, name):
    ((collectives,),) = select(bench, SLOW, "select count(distinct collective_id) from collectives")
    links = bench.exported(SLOW, name=name).sql(
        """select count(*) from flow join placed one on one.id = slice_out join placed other on other.id = slice_in
           where one.name like 'nccl%' and one.name = other.name and one.process != other.process"""
    )
    assert links == [(str(collectives),)]


def test_the_recorder_numbers_calls_that_it_does_not_record(bench):
    bench.use_stand_in()
    bench.cutape("record", "-o", "out", "--start-at-range", "third", "--", *two_ranks(bench, "well"))
    query = """select name, sequence, size, count(*), count(correlation) from collectives
               group by collective_id, name having communicator = '0xfeed000000000001' order by name, sequence"""
    assert select(bench, "out", query) == [
        ("all-reduce", 3, 2, 2, 2),
        ("all-reduce", 4, 2, 2, 2),
        *((name, sequence, 2, 1, 1) for name in ("receive", "send") for sequence in (3, 3, 4, 4)),
    ]


def test_a_hang_is_diagnosed_while_it_lasts_and_in_the_closing_lines(bench):
    bench.use_stand_in()
    process = bench.start(bench.command, "record", "-o", "out", "--", *two_ranks(bench, "mismatch"))
    deadline = time.monotonic() + 30
    screen = ""
    while "diagnosis" not in screen and time.monotonic() < deadline:
        time.sleep(0.4)
        screen = bench.cutape("info", "out", status=None).stdout
    _, closing_lines = process.communicate("")
    assert "so far" in screen
    for text in (screen, closing_lines):
        assert "diagnosis: mismatch; look at ranks 0-1" in text
        assert "different calls at collective 5 of communicator 0xfeed000000000001 (2 ranks)" in text


def test_screens_group_ranks_that_are_alike_and_say_how_far_clocks_agree(bench):
    culprit = json.loads(bench.run(bench.program("simulate_ranks"), "out", "slow", 1, 64, 8, 1).stdout)["culprit"]
    done = bench.run("prlimit", "--nofile=48", bench.command, "info", "out")
    assert not messages(done)
    assert done.stdout.startswith("ranks 0-63 (64 processes on 8 hosts)")
    assert "clocks: 8 hosts are aligned by their collectives to within" in done.stdout
    screen = bench.cutape("report", "out", "--by", "rank").stdout
    assert screen.splitlines()[1].startswith(f"rank {culprit} on host")
    assert f"straggler: rank {culprit}\n" in screen
    assert len(screen.splitlines()) < 12
