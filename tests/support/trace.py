"""A JSON trace, read both as JSON and by the real Perfetto."""

import atexit
import json
import os
import shutil
import subprocess
from functools import cache, cached_property
from pathlib import Path

import pytest

PERFETTO = Path(__file__).resolve().parents[2] / "scripts/perfetto"
HAVE_PERFETTO = bool(shutil.which("node") and (shutil.which("micromamba") or os.environ.get("PERFETTO_UI")))

SLICES = """select slice.*, thread.name as thread, process.name as process from slice
            join thread_track on track_id = thread_track.id join thread using (utid) join process using (upid)"""


def refuse_constant(word):
    raise ValueError(f"{word} is not JSON")


@cache
def running_perfetto():
    """One serves every test of this process, since to start it costs more than most traces do."""
    process = subprocess.Popen([PERFETTO, "batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
    atexit.register(process.communicate)
    return process


def ask_perfetto(*words):
    process = running_perfetto()
    print(json.dumps([str(word) for word in words]), file=process.stdin, flush=True)
    answer = json.loads(process.stdout.readline())
    assert not answer["failed"], answer["text"]
    return answer["text"]


class Trace:
    """Every trace that a test looks at has passed `perfetto check`, wherever Perfetto can be had."""

    def __init__(self, path: Path):
        self.path = path
        assert HAVE_PERFETTO or "CI" not in os.environ, "CI must have Perfetto"
        if HAVE_PERFETTO:
            ask_perfetto("check", path)

    @cached_property
    def json(self):
        return json.loads(self.path.read_text(encoding="utf-8"), parse_constant=refuse_constant)

    def slices(self, *categories):
        """Those with a beginning, in the order of their start."""
        events = (e for e in self.json["traceEvents"] if e["ph"] in "Xib" and e["cat"] in categories)
        return sorted(events, key=lambda event: event["ts"])

    def names(self, *categories):
        return [event["name"] for event in self.slices(*categories)]

    def one(self, name, category="user_annotation"):
        (found,) = (event for event in self.slices(category) if event["name"] == name)
        return found

    def counter(self, name):
        """Its values, in the order of their time."""
        samples = (e for e in self.json["traceEvents"] if e["ph"] == "C" and e["name"] == name)
        return [value for sample in sorted(samples, key=lambda e: e["ts"]) for value in sample["args"].values()]

    def tracks(self):
        """Their names, in the order that the trace asks for."""
        return [e["args"]["name"] for e in self.json["traceEvents"] if e["name"] in ("process_name", "thread_name")]

    def sql(self, query):
        """Rows of text. The query may use `placed`: slices with the names of their thread and their process."""
        if not HAVE_PERFETTO:
            pytest.skip("Perfetto needs node and micromamba")
        output = ask_perfetto("sql", self.path, f"with placed as ({SLICES}) {query}")
        return [tuple(line.split("\t")) for line in output.split("\n")[1:]]

    def kernels_without_arrow(self):
        """By Perfetto's account. An arrow must come from the call that has the kernel's correlation."""
        ((count,),) = self.sql(
            """select count(*) from slice where category = 'kernel' and id not in (
                 select work.id from flow join slice call on call.id = slice_out join slice work on work.id = slice_in
                 where call.category in ('cuda_runtime', 'cuda_driver')
                   and extract_arg(call.arg_set_id, 'args.correlation')
                     = extract_arg(work.arg_set_id, 'args.correlation'))"""
        )
        return int(count)
