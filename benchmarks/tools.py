"""The tools that the benchmark compares: how to run a program under each, and what each kept."""

import collections
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import nsys

UNTRACED, FLOOR, CUTAPE, NSYS, KINETO = "not traced", "floor client", "cutape", "nsys", "Kineto"
PROTON, KINETO_FULL = "Proton", "Kineto with stacks and shapes"
MEGABYTE = 1e6
MEASURE = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
sys.exit(status != 0 or print(time.perf_counter() - start, usage.ru_maxrss))"""


class Verdicts:
    """Figures, each held against its target."""

    def __init__(self) -> None:
        self.misses: list[str] = []

    def at_most(self, what: str, value: float, limit: float) -> None:
        self.judge(value <= limit, f"{what}: {value:.3g} (at most {limit:g})")

    def at_least(self, what: str, value: float, limit: float) -> None:
        self.judge(value >= limit, f"{what}: {value:.3g} (at least {limit:g})")

    def judge(self, met: bool, text: str) -> None:
        """Prints it at once, so that a run which is cut short keeps its figures."""
        print("met   " if met else "MISSED", text, flush=True)
        if not met:
            self.misses.append(text)

    def report(self) -> int:
        """Repeats the misses, and returns the exit status."""
        print()
        for text in self.misses:
            print("MISSED", text)
        return 1 if self.misses else 0


@dataclass(frozen=True)
class Kept:
    """A range counts as one event here, as it does for the peers."""

    kernels: int = 0
    ranges: int = 0
    events: int = 0
    lost: int = 0


def commands(tool: str) -> list[str]:
    """What "cutape --paused; start; stop" is told once its program is running."""
    return [command.strip() for command in tool.split(";")[1:]]


@dataclass(frozen=True)
class Build:
    folder: Path

    @property
    def cutape(self) -> str:
        return str(self.folder / "bin/cutape")

    @property
    def loops(self) -> str:
        return str(self.folder / "bin/benchmarks/loops")

    def under(self, tool: str, program: list[str], output: Path) -> list[str]:
        """A tool's name may go on with options for it, as in "cutape --api all", and then with its `commands`."""
        if tool.startswith(CUTAPE):
            options = tool.split(";")[0].split()[1:]
            return [self.cutape, "record", "-o", str(output), "--export", "none", *options, "--", *program]
        floor = self.folder / "lib/libfloor_client.so"
        return {
            UNTRACED: program,
            FLOOR: ["env", f"CUDA_INJECTION64_PATH={floor}", f"NVTX_INJECTION64_PATH={floor}", *program],
            NSYS: [*nsys.command(output), *program],
            KINETO: [*program, "--kineto", str(output)],
            KINETO_FULL: [*program, "--kineto-full"],
            PROTON: [*program, "--proton", str(output)],
        }[tool]

    def timed(self, *words: str) -> tuple[float, int]:
        """Returns the seconds and the peak memory that a command of cutape's takes."""
        # A child's peak counts what its parent held, so it is started by a small program.
        done = subprocess.run(
            [sys.executable, "-S", "-c", MEASURE, self.cutape, *words], capture_output=True, check=True
        )
        seconds, kilobytes = done.stdout.split()[-2:]
        return float(seconds), int(kilobytes) * 1024

    def export(self, folder: Path, *options: str) -> tuple[float, int]:
        return self.timed("export", str(folder), *options)

    def kept(self, tool: str, output: Path) -> Kept:
        if tool.startswith(CUTAPE):
            info = subprocess.check_output([self.cutape, "info", str(output), "--format", "json"])
            (process,) = json.loads(info)["processes"]
            events = sum(process[kind] for kind in nsys.TABLES)
            lost = sum(process["lost"].values()) + (not process["complete"])
            return Kept(process["kernels"], process["ranges"], events, lost)
        if tool == NSYS:
            counts = nsys.counts(output)
            return Kept(counts["kernels"], counts["ranges"], sum(counts.values()))
        if tool == KINETO:
            events = json.loads((output / "trace.json").read_bytes())["traceEvents"]
            slices = collections.Counter(event["cat"] for event in events if event["ph"] == "X")
            return Kept(slices["kernel"], 0, slices.total())
        if tool == PROTON:  # It keeps kernels alone.
            kernels = (output / "trace.chrome_trace").read_text().count('"ph":"X"')
            return Kept(kernels, 0, kernels)
        return Kept()
