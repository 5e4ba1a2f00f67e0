"""Times a workload under several tools at once, with the processes taking turns.

A machine's speed drifts by more than the differences being measured. So every process is started first, and then each
in turn does a fraction of a second's work while the rest wait. Processes differ too, so a tool may have several.
"""

import concurrent.futures
import itertools
import math
import os
import random
import select
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from tools import CUTAPE, KINETO, PROTON, Build, Kept, commands


class Contestant:
    """One process under one tool."""

    def __init__(self, build: Build, tool: str, program: list[str], folder: Path) -> None:
        self.build, self.tool, self.folder = build, tool, folder
        self.repetitions = 0
        folder.mkdir(parents=True)
        pipes = [folder / "requests", folder / "replies"]
        for pipe in pipes:
            os.mkfifo(pipe)
        # Opened both ways, so that a program which dies before it opens them cannot hang the benchmark.
        self.requests = os.open(pipes[0], os.O_RDWR)
        self.replies = os.open(pipes[1], os.O_RDWR | os.O_NONBLOCK)
        with (folder / "log").open("w") as log:
            command = build.under(tool, [*program, *map(str, pipes)], folder)
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def failure(self) -> RuntimeError:
        return RuntimeError(f"{self.tool} failed:\n{(self.folder / 'log').read_text()[-2000:]}")

    def turn(self, workload: str) -> float:
        """Returns the nanoseconds that one repetition took."""
        os.write(self.requests, f"{workload}\n".encode())
        while not select.select([self.replies], [], [], 1)[0]:
            if self.process.poll() is not None:
                raise self.failure()
        nanoseconds, repetitions = map(int, os.read(self.replies, 100).split())
        self.repetitions += repetitions
        return nanoseconds / repetitions

    def warm_up(self, workloads: list[str]) -> None:
        for command in [None, *commands(self.tool)]:
            if command:
                subprocess.run([self.build.cutape, command, self.folder], check=True, capture_output=True)
            for name in workloads:
                self.turn(name)

    def stop(self) -> None:
        if self.process.poll() is None:
            os.close(self.requests)
        if self.process.wait() != 0:
            raise self.failure()

    def finish(self, counted: bool) -> Kept:
        self.stop()
        return self.build.kept(self.tool, self.folder) if counted else Kept()


@dataclass
class Outcome:
    """One tool's results. All but the times are those of its first process."""

    folder: Path
    repetitions: int = 0
    kept: Kept = field(default_factory=Kept)
    lost: int = 0
    times: dict[str, list[float]] = field(default_factory=dict)

    def middle(self, workload: str) -> list[float]:
        """The turns in order, without the tenth at each end."""
        times = sorted(self.times[workload])
        return times[len(times) // 10 : len(times) - len(times) // 10]

    def usual(self, workload: str) -> float:
        """A mean, since a median jumps where a machine has two speeds."""
        return statistics.mean(self.middle(workload))

    def error(self, workload: str) -> float:
        """The standard error of that, by the winsorised turns."""
        middle = self.middle(workload)
        clipped = [min(max(each, middle[0]), middle[-1]) for each in self.times[workload]]
        return statistics.stdev(clipped) * math.sqrt(len(clipped)) / len(middle)


@dataclass(frozen=True)
class Contest:
    program: list[str]
    workloads: list[str]
    tools: list[str]
    copies: int
    rounds: int

    def run(self, build: Build, folder: Path) -> dict[str, Outcome]:
        entrants = [
            Contestant(build, tool, self.program, folder / f"{index}-{copy}")
            for copy in range(self.copies)
            for index, tool in enumerate(self.tools)
        ]
        firsts = entrants[: len(self.tools)]
        outcomes = {each.tool: Outcome(each.folder) for each in firsts}
        try:
            with concurrent.futures.ThreadPoolExecutor(len(entrants)) as pool:
                list(pool.map(Contestant.warm_up, entrants, itertools.repeat(self.workloads)))
                self.take_turns(entrants, outcomes)
                for each in firsts:
                    if each.tool in (KINETO, PROTON):
                        each.stop()  # Alone, since it times its own export.
                counted = [each in firsts or each.tool.startswith(CUTAPE) for each in entrants]
                for each, kept in zip(entrants, pool.map(Contestant.finish, entrants, counted), strict=True):
                    outcomes[each.tool].lost += kept.lost
                    if each in firsts:
                        outcomes[each.tool].kept, outcomes[each.tool].repetitions = kept, each.repetitions
        finally:
            for each in entrants:
                each.process.kill()
        return outcomes

    def take_turns(self, entrants: list[Contestant], outcomes: dict[str, Outcome]) -> None:
        time.sleep(2)  # For what the warm-up left the tools to do.
        order = random.Random(0)
        for _ in range(self.rounds):
            for each in order.sample(entrants, len(entrants)):
                for name in self.workloads:
                    outcomes[each.tool].times.setdefault(name, []).append(each.turn(name))
