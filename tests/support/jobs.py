"""Runs tests/programs/signal_cases as a job, alone or under `record`, and signals it as other programs do."""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import time
from pathlib import Path

TIMEOUT = 20
LIBC = ctypes.CDLL(None, use_errno=True)


def status_of(pid):
    """The fields of /proc/PID/stat from the state on, or none if the process has ended."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return fields if fields[0] not in "ZX" else []
    return []


def descendants(pid):
    parents = {int(each.name): status_of(each.name)[1:2] for each in Path("/proc").glob("[0-9]*")}
    found = [pid]
    for parent in found:
        found += [child for child, its_parent in parents.items() if its_parent == [str(parent)]]
    return found


def eventually(condition, seconds=TIMEOUT):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def read_some(descriptor):
    assert select.select([descriptor], [], [], TIMEOUT)[0], "the job printed nothing more"
    return os.read(descriptor, 1 << 16).decode()


def sigqueue(pid, number, value):
    assert LIBC.sigqueue(pid, number, ctypes.c_void_p(value)) == 0


class Job:
    """It leads a group of its own, as under a shell, unless `options` or `wrapper` say otherwise."""

    def __init__(self, bench, recorded, case="catch-all", wrapper=(), **options):
        launcher = [bench.command, "record", "-o", "out", "--no-signal-handlers"] if recorded else []
        words = [*wrapper, *launcher, bench.program("signal_cases"), case]
        self.process = bench.start(*words, stderr=subprocess.DEVNULL, **(options or {"process_group": 0}))
        self.pid, self.lines, self.unread = self.process.pid, [], ""
        self.program = int(self.read().split()[1])
        self.lines.clear()
        self.pids = descendants(self.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.program, signal.SIGKILL)
            self.process.kill()
        self.process.__exit__(None, None, None)

    def read(self):
        while "\n" not in self.unread:
            more = read_some(self.process.stdout.fileno())
            assert more, f"the job ended after {self.lines}"
            self.unread += more
        line, self.unread = self.unread.split("\n", 1)
        self.lines.append(line)
        return line

    def await_line(self, line):
        while self.read() != str(line):
            pass

    def do(self, word, number=0):
        print(word, int(number), file=self.process.stdin, flush=True)
        self.await_line(f"did {word}")

    def send(self, way, number, random=None, value=None):
        if way == "group":
            os.killpg(self.pid, number)
            return
        pids = [self.pid] if way == "pid" else list(self.pids)
        if random:
            random.shuffle(pids)
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):  # The signal may have ended the job already.
                os.kill(pid, number) if value is None else sigqueue(pid, number, value)
            if random and random.random() < 0.2:
                time.sleep(random.uniform(0, 0.02))

    def settle(self):
        """Waits for any duplicate: `record` passes signals on in order, and the highest is delivered last."""
        os.kill(self.pid, signal.SIGRTMAX)
        self.await_line(int(signal.SIGRTMAX))
        self.lines.pop()

    def await_change(self, flag):
        """The signal that the caller is told has stopped or continued the job."""
        return eventually(lambda: os.waitid(os.P_PID, self.pid, flag | os.WNOHANG)).si_status

    def finish(self, command=""):
        """Its output and exit status."""
        rest = self.unread + self.process.communicate(command, timeout=TIMEOUT)[0]
        return self.lines + rest.splitlines(), self.process.returncode
