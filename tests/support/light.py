"""What light recordings of tests/programs/light_cases must say, on the timed stand-in and on a real GPU alike."""

import json
import os
import signal
import sqlite3
from functools import cached_property
from pathlib import Path

import pytest

from support.bench import ROOT, Recording, messages
from support.jobs import eventually
from support.sanitizers import sanitizers_of


class LightRecording(Recording):
    @cached_property
    def database(self):
        self.bench.cutape("export", self.folder, "-o", self.folder / "all.sqlite")
        return sqlite3.connect(self.folder / "all.sqlite")

    def sql(self, query):
        return self.database.execute(query).fetchall()

    @property
    def totals(self):
        return {row["name"]: row["total_ns"] for row in self.report["kernels"]}

    @property
    def counts(self):
        return {row["name"]: row["count"] for row in self.report["kernels"]}

    @property
    def asked(self):
        """The totals that the program printed."""
        rows = (line.rpartition(" ") for line in self.run.stdout.splitlines())
        return {name: int(total) for name, _, total in rows}

    def assert_whole(self):
        assert (self.info["lost"], self.info["notices"], self.info["unfinished"]) == ({}, [], [])


def record(bench, case, *arguments, options=("--light",), **run_options):
    made = bench.record("light_cases", case, *arguments, options=[*options, "--export", "none"], **run_options)
    return LightRecording(bench, made.folder, made.run)


def start(bench, *words, env=None):
    options = ["--light", "--export", "none", "-o", "out"]
    return bench.start(bench.command, "record", *options, bench.program("light_cases"), *words, env=env)


def line_of(word):
    """As (file, line)."""
    files = (ROOT / "tests/programs/light").iterdir()
    (found,) = (
        (file.name, number)
        for file in files
        for number, text in enumerate(file.read_text().splitlines(), 1)
        if text.endswith(f"// {word}")
    )
    return found


def place(location):
    return Path(location["file"]).name, location["line"]


def assert_totals_agree(recording, true):
    assert recording.totals == pytest.approx(true, rel=0.1)


def routes(bench):
    recording = record(bench, "routes")
    assert recording.run.stdout == bench.run(bench.program("light_cases"), "routes").stdout == "1\n"
    assert "CUPTI" not in recording.run.stderr
    assert list(recording.counts.values()) == [2] * 12
    shapes = recording.sql(
        "select distinct grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_memory from kernels"
    )
    assert shapes == [(2, 3, 4, 8, 4, 2, 512)]
    assert recording.sql("select count(*) from kernels where registers = 0 or stack_id is null") == [(0,)]
    streams = dict(recording.sql("select name, stream from kernels"))
    assert {name for name in streams if streams[name] != streams["linked"]} == {n for n in streams if "per_thread" in n}
    assert recording.sql("select name, error from calls where error is not null") == [
        ("cuLaunchKernel", "CUDA_ERROR_INVALID_VALUE")
    ]
    assert recording.sql("select count(*) from calls where name = 'cuCtxSynchronize'") == [(1,)]
    recording.assert_whole()
    return recording


def copies(bench):
    recording = record(bench, "copies")
    rows = recording.sql("select bytes, direction, source, destination from copies order by bytes")
    assert [f"{size} {direction} {source[:2]} {to[:2]}" for size, direction, source, to in rows] == [
        *("100 HtoD Pa De", "200 DtoH De Pi", "300 DtoD De De", "400 DtoH De Pa", "500 HtoD Pi De", "600 HtoD Pi De"),
        *("700 DtoH De Pa", "800 DtoD De De", "900 DtoD De De", "1000 DtoA De Ar", "1100 AtoD Ar De"),
        *("1200 AtoA Ar Ar", "1300 HtoA Pi Ar", "1400 AtoH Ar Pi", "1500 HtoD Pi De", "1600 DtoD De De"),
    ]
    assert recording.sql("select bytes, value from memsets order by bytes") == [(1700, 1), (1800, 2), (1900, 3)]
    work = "select correlation, stream from copies union all select correlation, stream from memsets"
    streams = recording.sql(f"select distinct name like '%Async', stream from calls join ({work}) using (correlation)")
    assert len(streams) == len(dict(streams)) == len({stream for _, stream in streams}) == 2
    recording.assert_whole()


def captures(bench):
    recording = record(bench, "captures")
    changed, beside = map(int, recording.run.stdout.split())
    assert changed == 0
    assert recording.counts == {"beside": beside, "captured": 24, "Graph launch": 12, "afterwards": 4}
    assert recording.sql("select count(*) > 0 from kernels where name = 'afterwards' and timing = 'sampled'") == [(1,)]
    recording.assert_whole()


def dependents(bench):
    recording = record(bench, "dependents")
    assert bench.run(bench.program("light_cases"), "dependents").stdout == "200\n"
    assert recording.run.stdout in ("199\n", "200\n")  # The first of a process cannot be foreseen.
    assert recording.counts == {"plain": 71, "primary": 200, "dependent": 200}
    assert recording.totals["primary"] + recording.totals["dependent"] == pytest.approx(200 * 300e3, rel=0.1)
    recording.assert_whole()


def dependents_apart(bench):
    assert_totals_agree(record(bench, "dependents-apart"), {"quick": 50 * 200e3, "slow": 50 * 2e6})


def chained(bench):
    recording = record(bench, "chained")
    assert sum(recording.totals.values()) == pytest.approx(30 * 12e6, rel=0.1)
    (notice,) = recording.info["notices"]
    assert notice.startswith("many kernels' times are guesses: they run in chains of dependent launches")


def periodic(bench):
    timings = record(bench, "periodic").sql("select grid_x, timing from kernels order by start_ns")
    assert {grid for grid, timing in timings[32:] if timing == "sampled"} == set(range(1, 33))


def overtaken(bench):
    recording = record(bench, "overtaken")
    assert recording.run.stdout == bench.run(bench.program("light_cases"), "overtaken").stdout == "before\n"
    assert recording.totals["late"] == pytest.approx(500e6, rel=0.1)


def lifetimes(bench):
    recording = record(bench, "lifetimes")
    names = [f"turn{turn}_{place}" for turn in range(6) for place in ("stream", "thread")]
    assert recording.counts == dict.fromkeys(names, 20)
    assert_totals_agree(recording, dict.fromkeys(names, 20 * 200e3))
    assert recording.sql("select count(distinct context), count(distinct stream) from kernels") == [(6, 12)]
    assert recording.report["memory"][0]["peak_bytes"] == 64 << 20  # Each context's block ends with it.
    recording.assert_whole()


def planted_item(report):
    advice = report["advice"][0]
    assert (advice["rule"], place(advice["location"])) == ("needless-sync", line_of("item"))


def hang(bench, behind, then, env=None):
    """Kills the program once its tape names the hang, and gives what is unfinished on it."""
    running = start(bench, "hang", 20_000, behind, then, env=env)
    pid = int(running.stdout.readline().split()[1])

    def has_settled():
        done = bench.cutape("info", "out", "--format", "json", status=None)
        info = json.loads(done.stdout)["processes"][0] if done.returncode == 0 else {"unfinished": []}
        return info["unfinished"] and info["kernels"] + info["unfinished"][0]["behind"] + 1 == 5 + 1001 + behind

    try:
        eventually(has_settled)
    finally:
        os.kill(pid, signal.SIGKILL)
        running.communicate(timeout=60)
    return LightRecording(bench, bench.folder / "out")


def assert_hang_is_named(recording, behind):
    unfinished = recording.info["unfinished"]
    assert 1 <= len(unfinished) <= 16
    assert len({each["stream"] for each in unfinished}) == 1, "the quiet stream was taken for hung"
    (stuck,) = (each for each in unfinished if each["behind"] == behind)
    assert (stuck["name"], place(stuck["location"])) == ("stuck", line_of("hang"))
    assert recording.info["kernels"] + unfinished[0]["behind"] + 1 == 5 + 1001 + behind
    assert recording.info["lost"] == {}


def fault(bench, how, call):
    recording = record(bench, "fault", how)
    found = recording.info["fault"]
    assert (found["error"], found["call"]) == ("CUDA_ERROR_LAUNCH_FAILED", call)
    suspects = {each["name"]: each["launches"] for each in found["suspects"]}
    assert "crash" in suspects
    assert sum(suspects.values()) <= 16


def dense(bench):
    running = start(bench, "on-demand")

    def launch(name):
        print(name, file=running.stdin, flush=True)
        assert running.stdout.readline() == "done\n"

    assert running.stdout.readline() == "ready\n"
    launch("warm-up")
    launch("before")
    eventually(lambda: list((bench.folder / "out").glob("*.tape")))
    assert messages(bench.cutape("start", "out", "--dense", "--duration", "1min"))[0].startswith("1 process timing")
    launch("dense")
    bench.cutape("start", "out", "--dense", "--duration", "1ms")
    launch("after")
    running.communicate(timeout=60)
    recording = LightRecording(bench, bench.folder / "out")
    timed = dict(
        recording.sql(
            "select ranges.name, sum(timing = 'sampled') from kernels join ranges using (range_id) group by 1"
        )
    )
    # A sample is not trusted if its call was held up, by preemption or by a sanitizer.
    assert timed["dense"] >= (1700 if sanitizers_of(bench.build) else 1900), timed
    assert max(timed["before"], timed["after"]) <= 100, timed
    recording.assert_whole()
