#!/usr/bin/env python3
"""Measures cutape against no tracing, a floor client, nsys, Kineto and Proton, and exits with 1 if a target is missed.

It needs a GPU, a build, nsys, and a Python that has PyTorch. docs/performance.md has the method and the results.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import nsys
from tools import CUTAPE, FLOOR, KINETO, KINETO_FULL, MEGABYTE, NSYS, PROTON, UNTRACED, Build, Verdicts
from turns import Contest, Contestant, Outcome

HERE = Path(__file__).resolve().parent
LIGHT = f"{CUTAPE} --light"
TORCH = [sys.executable, str(HERE / "torch_steps.py")]


class Benchmark(Verdicts):
    def __init__(self, build: Build, scratch: Path) -> None:
        self.build, self.scratch = build, scratch
        self.seconds_a_million: dict[str, float] = {}  # What a peer takes to export so many events, once it is known.
        super().__init__()

    def contest(self, contest: Contest, unit: str) -> dict[str, Outcome]:
        outcomes = contest.run(self.build, Path(tempfile.mkdtemp(dir=self.scratch)))
        scale = {"ns": 1, "ms": 1e6}[unit]
        for name in contest.workloads:
            turns = contest.copies * contest.rounds
            print(f"\n{name}: {unit} a repetition, over {turns} turns")
            print(f"{'':40}{'usual':>10}{'error':>10}{'added':>9}{'kernels kept':>14}{'events kept':>13}")
            for tool, outcome in outcomes.items():
                added = outcome.usual(name) / outcomes[UNTRACED].usual(name) - 1
                print(
                    f"{tool:40}{outcome.usual(name) / scale:10.2f}{outcome.error(name) / scale:10.2f}{added:+9.1%}"
                    f"{outcome.kept.kernels:14,}{outcome.kept.events:13,}",
                    flush=True,
                )
        lost = sum(outcome.lost for outcome in outcomes.values())
        self.at_most(f"{contest.workloads[0]}: losses that cutape counted", lost, 0)
        if NSYS in outcomes:
            ours = next(outcome for tool, outcome in outcomes.items() if tool.startswith(CUTAPE))
            missing = outcomes[NSYS].kept.kernels - ours.kept.kernels
            self.at_most(f"{contest.workloads[0]}: kernels that nsys kept and cutape did not", missing, 0)
        return outcomes

    def launch_bound(self) -> None:
        name, peers = "launch-bound", (NSYS, KINETO, PROTON)
        tools = [UNTRACED, FLOOR, CUTAPE, LIGHT, *peers, KINETO_FULL, f"{CUTAPE} --pytorch"]
        results = self.contest(Contest(TORCH, [name], tools, 4, 20), "ms")
        added = {tool: percent_over(results, tool, UNTRACED, name) for tool in results}
        best = min(added[NSYS], added[KINETO])
        self.at_most(f"{name}: time added, as a share of the better of nsys and Kineto", added[CUTAPE] / best, 0.55)
        self.at_most(f"{name}: % added with --light", added[LIGHT], 3)
        share = added[f"{CUTAPE} --pytorch"] / added[KINETO_FULL]
        self.at_most(f"{name}: time that --pytorch adds, as a share of {KINETO_FULL}", share, 0.35)
        over_floor = percent_over(results, CUTAPE, FLOOR, name)
        self.at_most(f"{name}: % over the floor", over_floor, 3)
        if over_floor > 1:
            best = min(added[peer] for peer in peers)
            self.at_most(f"{name}: time added, as a share of the best peer's", added[CUTAPE] / best, 0.5)
        self.sizes_and_export(results)

    def options(self) -> None:
        options = ("--api all", "--api none", "--detail none", "--detail all", "--stacks none")
        pauses = ("--paused", "--paused; start; stop")
        tools = [UNTRACED, CUTAPE, *(f"{CUTAPE} {each}" for each in (*options, *pauses))]
        self.contest(Contest(TORCH, ["launch-bound"], tools, 3, 16), "ms")

    def decoding(self) -> None:
        name, sampled = "decoding", f"{CUTAPE} --graphs sampled"
        tools = [UNTRACED, FLOOR, CUTAPE, LIGHT, sampled, f"{CUTAPE} --graphs whole", NSYS, KINETO]
        results = self.contest(Contest(TORCH, [name], tools, 2, 4), "ms")
        self.at_most(f"{name}: % added with --light", percent_over(results, LIGHT, UNTRACED, name), 2)
        self.at_most(f"{name}: % added with --graphs sampled", percent_over(results, sampled, UNTRACED, name), 8)
        self.at_most(f"{name}: % over nsys", percent_over(results, CUTAPE, NSYS, name), 1)

    def sizes_and_export(self, results: dict[str, Outcome]) -> None:
        ours, theirs = results[CUTAPE], results[KINETO]
        size = sum(tape.stat().st_size for tape in ours.folder.glob("*.tape"))
        self.at_most("tape: bytes an event", size / ours.kept.events, 10)
        for peer in (KINETO, PROTON):
            seconds = float((results[peer].folder / "export_seconds").read_text())
            self.seconds_a_million[peer] = 1e6 * seconds / results[peer].kept.events
            print(f"export: {peer} {1 / self.seconds_a_million[peer]:.3f} M slices/s")
        rate = (
            ours.kept.events
            / statistics.median(
                self.build.export(ours.folder, "-o", str(ours.folder / f"{each}.json"))[0] for each in range(3)
            )
            / 1e6
        )
        print(f"export: cutape {rate:.2f} M slices/s")
        self.at_least("export: times Kineto's slices a second", rate * self.seconds_a_million[KINETO], 10)
        self.build.export(ours.folder, "--format", "perfetto")
        our_size = (ours.folder / "trace.pftrace").stat().st_size / ours.kept.events
        their_size = (theirs.folder / "trace.json").stat().st_size / theirs.kept.events
        print(f"bytes a slice: .pftrace {our_size:.1f}, Kineto {their_size:.0f}")
        self.at_most(".pftrace: bytes a slice, as a share of Kineto's", our_size / their_size, 1 / 8)

    def every(self) -> None:
        """A turn has 100 steps, so each has its share of those that are recorded."""
        name, start = "launch-bound-long", f"{CUTAPE} --start-at-range step --every"
        tools = {steps: f"{start} {steps}" for steps in (20, 100)}
        results = self.contest(Contest(TORCH, [name], [UNTRACED, *tools.values()], 4, 3), "ms")
        for steps, tool in tools.items():
            self.at_most(f"{name}: % added with --every {steps}", percent_over(results, tool, UNTRACED, name), 3)

    def spans(self, tool: str, launches: int) -> tuple[float, float]:
        """The seconds until the program's end, and from then until there is a trace that opens."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        launchers: dict[str, list[str]] = {
            UNTRACED: [],
            CUTAPE: [self.build.cutape, "record", "-o", str(folder)],
            NSYS: nsys.command(folder, export="none"),
        }
        start = time.monotonic()
        said = subprocess.check_output(
            [*launchers[tool], self.build.loops, str(launches)], stderr=subprocess.DEVNULL, text=True
        )
        ended = int(next(line.split()[1] for line in said.splitlines() if line[:1].isdigit())) / 1e9
        return ended - start, time.monotonic() - ended

    def added_seconds(self, what: str, rounds: int, measure: Callable[[str], float]) -> tuple[float, float]:
        """By cutape and by nsys."""
        times: dict[str, list[float]] = {UNTRACED: [], CUTAPE: [], NSYS: []}
        order = random.Random(0)
        for _ in range(rounds):
            for tool in order.sample(list(times), len(times)):
                times[tool].append(measure(tool))
        print(f"\n{what}: seconds, over {rounds} runs")
        for tool, each in times.items():
            print(f"{tool:40}{statistics.median(each):10.2f}{f'{min(each):.2f} - {max(each):.2f}':>20}")
        untraced, ours, theirs = (statistics.median(each) for each in times.values())
        return ours - untraced, theirs - untraced

    def start_up(self) -> None:
        # The driver is slow to start on a GPU that nobody is using, by an amount that varies widely.
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            other_user = Contestant(self.build, UNTRACED, [self.build.loops], Path(folder, "other"))
            other_user.turn("launches")
            ours, theirs = self.added_seconds("start-up", 5, lambda tool: self.spans(tool, 1)[0])
            other_user.stop()
        self.at_most("start-up: time added, as a share of nsys's", ours / theirs, 1 / 5)

    def ending(self) -> None:
        what = "end to a trace of 1 M events"
        ours, theirs = self.added_seconds(what, 3, lambda tool: self.spans(tool, 500_000)[1])
        best = min([theirs, *self.seconds_a_million.values()])
        self.at_most(f"{what}: time added, as a share of the best peer's", ours / best, 1 / 10)

    def threads(self) -> None:
        name = "launches-8"
        results = self.contest(
            Contest([self.build.loops], [name], [UNTRACED, FLOOR, CUTAPE, f"{CUTAPE} --api all", NSYS], 2, 5), "ns"
        )
        self.at_most(f"{name}: % over the floor", percent_over(results, CUTAPE, FLOOR, name), 3)

    def gpu_bound(self) -> None:
        name = "gpu-bound"
        results = self.contest(Contest(TORCH, [name], [UNTRACED, FLOOR, CUTAPE, NSYS, KINETO], 1, 5), "ms")
        self.at_most(f"{name}: % slower than not traced", percent_over(results, CUTAPE, UNTRACED, name), 1)

    def launches(self) -> None:
        name = "launches"
        paused, stopped, restopped = f"{CUTAPE} --paused", f"{CUTAPE}; stop", f"{CUTAPE} --paused; start; stop"
        others = [f"{CUTAPE} {each}" for each in ("--api all", "--api none", "--stacks none", "--pinpoint-faults")]
        tools = [UNTRACED, FLOOR, CUTAPE, LIGHT, NSYS, *others, paused, stopped, restopped]
        results = self.contest(Contest([self.build.loops], [name], tools, 4, 10), "ns")
        self.at_most(f"{name}: % over the floor", percent_over(results, CUTAPE, FLOOR, name), 3)
        self.at_most(f"{name}: % added with --light", percent_over(results, LIGHT, UNTRACED, name), 5)
        self.at_most(f"{name}: % added before the first start", percent_over(results, paused, UNTRACED, name), 5)
        self.at_most(f"{name}: % added after a stop", percent_over(results, stopped, UNTRACED, name), 5)
        self.at_most(f"{name}: % added after a start and a stop", percent_over(results, restopped, UNTRACED, name), 5)

    def arguments(self) -> None:
        """The two are a few percent apart, which takes many processes and turns to tell."""
        names, with_args = ["launches", "eight-arguments", "large-argument"], f"{CUTAPE} --args"
        results = self.contest(Contest([self.build.loops], names, [UNTRACED, NSYS, with_args], 8, 8), "ns")
        for name in names:
            self.at_most(f"{name}: % over nsys with --args", percent_over(results, with_args, NSYS, name), 0)

    def graph(self) -> None:
        name, whole = "graph", f"{CUTAPE} --graphs whole"
        results = self.contest(Contest([self.build.loops], [name], [UNTRACED, FLOOR, CUTAPE, NSYS, whole], 2, 4), "ns")
        self.at_most(f"{name}: % over the floor", percent_over(results, CUTAPE, FLOOR, name), 3)
        self.at_most(f"{name}: % added with --graphs whole", percent_over(results, whole, UNTRACED, name), 5)

    def nvtx(self) -> None:
        results = self.contest(
            Contest([self.build.loops], ["nvtx-1", "nvtx-8"], [UNTRACED, FLOOR, CUTAPE, NSYS], 1, 5), "ns"
        )
        ours = results[CUTAPE]
        self.at_most("nvtx: ranges that cutape did not keep", ours.repetitions - ours.kept.ranges, 0)
        self.at_most("nvtx: cost as a share of nsys's", ours.usual("nvtx-1") / results[NSYS].usual("nvtx-1"), 1 / 10)
        # "No slower" has to allow for the spread of the turns themselves.
        spread = 100 * (max(ours.times["nvtx-1"]) / ours.usual("nvtx-1") - 1)
        slower = 100 * (ours.usual("nvtx-8") / ours.usual("nvtx-1") - 1)
        self.at_most("nvtx: % slower a thread with 8 threads, against one thread's spread", slower, round(spread, 1))

    def memory(self) -> None:
        def peak(tool: str, events: int) -> int:
            program = [self.build.loops, str(events // 2)]  # A launch is a call and a kernel.
            command = self.build.under(tool, program, self.scratch / f"memory-{events}")
            return int(subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[0])

        # An untraced run now and then peaks 20 MB higher than the rest, which would hide most of what cutape adds.
        untraced = min(peak(UNTRACED, 100_000) for _ in range(5))
        for millions in (1, 10):
            events = millions * 1_000_000
            self.at_most(f"memory: extra MB at {millions} M events", (peak(CUTAPE, events) - untraced) / MEGABYTE, 64)
        seconds, memory = self.build.export(self.scratch / f"memory-{events}")
        print(f"\nexport of 10 M events: {seconds:.1f} s")
        self.at_most("export: MB at 10 M events", memory / MEGABYTE, 256)
        self.at_least(
            "report: M events a second", 10 / self.build.timed("report", str(self.scratch / f"memory-{events}"))[0], 5
        )


def percent_over(results: dict[str, Outcome], tool: str, base: str, workload: str) -> float:
    return 100 * (results[tool].usual(workload) / results[base].usual(workload) - 1)


PARTS: dict[str, Callable[[Benchmark], None]] = {
    "launch-bound": Benchmark.launch_bound,
    "options": Benchmark.options,
    "decoding": Benchmark.decoding,
    "gpu-bound": Benchmark.gpu_bound,
    "launches": Benchmark.launches,
    "args": Benchmark.arguments,
    "graph": Benchmark.graph,
    "nvtx": Benchmark.nvtx,
    "memory": Benchmark.memory,
    "threads": Benchmark.threads,
    "every": Benchmark.every,
    "start-up": Benchmark.start_up,
    "ending": Benchmark.ending,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", help="the build folder")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    arguments = parser.parse_args()
    if nsys.find() is None:
        parser.error("nsys was not found; put it on the PATH")

    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
    with tempfile.TemporaryDirectory(prefix="cutape-benchmark-") as scratch:
        benchmark = Benchmark(Build(arguments.build.resolve()), Path(scratch))
        for part in arguments.only:
            start = time.monotonic()
            PARTS[part](benchmark)
            print(f"({part} took {time.monotonic() - start:.0f} s)", flush=True)
    return benchmark.report()


if __name__ == "__main__":
    sys.exit(main())
