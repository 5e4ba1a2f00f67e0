"""Tapes that were recorded on a real GPU, most of them by tests/gpu/."""

import gzip
import json

import pytest

from support import workloads
from support.bench import FIXTURES, Recording

TAPES = FIXTURES / "tapes"

# Of every slice, arrow and counter sample, all that must not depend on the format. JSON has a shorter stack.
CONTENTS = """
, whose as (select slice.id, coalesce(thread.upid, process_track.upid) as upid from slice
            left join thread_track on track_id = thread_track.id left join thread using (utid)
            left join process_track on track_id = process_track.id)
select 'slice', process.name, slice.name, category, ts, dur, depth,
       (select group_concat(pair) from (
          select replace(replace(replace(substr(key, instr(key, '.')), '.', '_'), '[', '_'), ']', '_')
            || '=' || coalesce(int_value, string_value, round(real_value, 6)) as pair
          from args where arg_set_id = slice.arg_set_id and key not like 'legacy%'
            and key not like '%.stack' order by 1)) as arguments
  from slice join whose using (id) join process using (upid)
union all select 'arrow', call.name, call.ts, work.name, work.ts, 0, 0, 0
  from flow join slice call on call.id = slice_out join slice work on work.id = slice_in
union all select 'counter', name, ts, value, 0, 0, 0, 0 from counter join counter_track on track_id = counter_track.id
order by 1, 2, 3, 4, 5"""


@pytest.mark.parametrize(
    "case", ["layers", "updated", "conditional", "dependent", "waits", "memory", "graphed", "eager", "nccl"]
)
def test_it_shows_what_it_did_when_it_was_recorded(bench, case):
    trace = bench.exported(TAPES / f"{case}.tape")
    getattr(workloads, case)(trace)
    assert trace.kernels_without_arrow() == 0


@pytest.mark.parametrize(
    "name",
    [
        "tokens.tape",
        "compiled.tape",
        "triton_kernel.tape",
        "cupy_steps.tape",
        "jax_steps.tape",
        "layers.tape",
        "whole_graphs.tape",
        "nccl.tape",
        "hang.tape",
        "torchrun",
    ],
)
def test_both_formats_have_the_same_slices_arrows_and_counters(bench, name):
    ours, perfettos = (bench.exported(TAPES / name, name=f"a.{ending}").sql(CONTENTS) for ending in ("json", "pftrace"))
    assert ours == perfettos
    assert {row[0] for row in ours} >= {"slice", "arrow", "counter"}  # And the later lines of a value that has several.


def test_domains_lie_under_their_threads_in_perfettos_format(bench):
    trace = bench.exported(TAPES / "eager.tape", name="a.pftrace")
    assert trace.sql(
        """select distinct thread, track.name from placed join track on track_id = track.id
           where category = 'user_annotation' order by 1, 2"""
    ) == [("main thread", "PyTorch"), ("main thread", "Python"), ("pt_autograd_0", "PyTorch")]


def test_the_plain_set_up_shows_the_same_though_a_copy_seems_to_start_before_its_kernel_ends(bench):
    plain, default = (bench.exported(TAPES / f"set_ups/{n}.tape", name=f"{n}.json") for n in ("plain", "default"))
    assert set(plain.tracks()) - set(default.tracks()) == {"stream 15 (slot 2), lane 2"}
    assert workloads.timeless(plain) == workloads.timeless(default)
    assert len(plain.slices("kernel")) == 24


def test_gzipped_json_is_the_same_json(bench):
    plain, packed = (
        bench.exported(TAPES / "format-1-pytorch.tape", name=name).path for name in ("a.json", "a.json.gz")
    )
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()
    assert packed.stat().st_size < plain.stat().st_size / 8


def test_a_real_hang_has_all_that_ended_and_points_at_the_hung_launch(bench):
    (info,) = Recording(bench, TAPES / "hang.tape").processes
    assert (info["kernels"], info["ended"]["signal"]) == (2000, "SIGKILL")
    assert [each["name"] for each in info["unfinished"]] == ["hang(long)", "train"]


def test_a_real_fault_names_its_kernel(bench):
    fault = Recording(bench, TAPES / "fault.tape").info["fault"]
    assert (fault["error"], fault["suspects"][0]["name"]) == ("cudaErrorLaunchFailure", "crash()")


def test_per_rank_writes_what_holistic_trace_analysis_reads(bench):
    bench.cutape("export", TAPES / "torchrun", "--per-rank", "-o", "ranks")
    texts = {file.name: file.read_text() for file in (bench.folder / "ranks").iterdir()}
    assert sorted(texts) == ["rank-0.json", "rank-1.json"]
    traces = [json.loads(texts[name]) for name in sorted(texts)]
    assert traces[0]["baseTimeNanoseconds"] == traces[1]["baseTimeNanoseconds"]
    for rank, trace in enumerate(traces):
        assert f'"distributedInfo": {{"rank": {rank}}}' in texts[f"rank-{rank}.json"]
        with_stream = {event["cat"] for event in trace["traceEvents"] if "stream" in event.get("args", {})}
        assert with_stream == set(workloads.WORK)


def test_a_range_selects_its_time_and_that_of_its_gpu_work(bench):
    tape = TAPES / "format-1-pytorch.tape"
    whole = bench.exported(tape, name="whole.json")
    on_cpu, on_gpu = (
        [each for each in whole.slices(side) if each["name"] == "forward"]
        for side in ("user_annotation", "gpu_user_annotation")
    )
    for typed, index in [("forward", 0), ("forward:3", 2), ("forward:-1", 4)]:
        window = bench.exported(tape, "--range", typed).json["window"]
        assert window["from_ns"] == pytest.approx(on_cpu[index]["ts"] * 1000, abs=1000)
        ends = (each[index]["ts"] + each[index]["dur"] for each in (on_cpu, on_gpu))
        assert window["to_ns"] == pytest.approx(max(ends) * 1000, abs=1000)


def test_the_tutorials_recording_has_its_lines_its_memory_and_the_gpus_health(bench):
    report = Recording(bench, TAPES / "tutorial").report
    (advice,) = report["advice"]
    assert (advice["rule"], advice["location"]["line"]) == ("slow-precision", 23)
    assert [row["text"] for row in report["lines"][:2]] == ["loss.backward()", advice["location"]["text"]]
    assert (report["steps"][0]["count"], report["outliers"]) == (40, [])
    (memory,) = report["memory"]
    assert sum(holder["bytes"] for holder in memory["holders"]) == memory["peak_bytes"]
    assert (report["health"][0]["max_sm_clock_mhz"], report["health"][0]["power_limit_watts"]) == (1980, 700)
