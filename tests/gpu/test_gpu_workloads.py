import sys
import time

import pytest

from support import workloads
from support.bench import ROOT, messages
from support.gpu import assert_counts_equal_nsys, needs, needs_nsys, other_cuptis
from support.survival import Stepper

FRAMEWORKS = ROOT / "tests/programs/frameworks.py"


@needs_nsys
@pytest.mark.parametrize("case", ["layers", "updated", "conditional", "dependent", "waits"])
@pytest.mark.alone
def test_graphs_and_waits(bench, case):
    options = ["--detail", "all"] if case == "waits" else []
    getattr(workloads, case)(assert_counts_equal_nsys(bench, bench.program("gpu_graphs"), case, options=options).trace)


@pytest.mark.parametrize("cupti", other_cuptis())
def test_captured_ranges_under_another_cupti(bench, cupti):
    workloads.layers(bench.record("gpu_graphs", "layers", options=["--cupti", cupti]).trace)


def test_device_memory(bench):
    workloads.memory(bench.record("gpu_graphs", "memory").trace)


@pytest.mark.parametrize(("case", "launches"), [("layers", 3), ("updated", 4), ("conditional", 2)])
def test_whole_graphs(bench, case, launches):
    recording = bench.record("gpu_graphs", case, options=["--graphs", "whole"])
    assert recording.run.stdout == bench.run(bench.program("gpu_graphs"), case).stdout
    assert (recording.info["graphs"], workloads.labels(recording.trace), recording.info["lost"]) == (launches, [], {})
    assert recording.trace.names("gpu_user_annotation") == ["replay"] * launches


@pytest.mark.parametrize("cupti", ["", *other_cuptis()])
def test_detail_can_be_turned_on_for_a_while_whenever_a_graph_was_made(bench, cupti):
    options = ["--cupti", cupti] if cupti else []
    stepper = Stepper(bench, bench.program("gpu_graphs"), "--graphs", "whole", "--paused", *options)
    stepper.do("unseen")
    bench.cutape("start", "out")
    stepper.do("whole")
    assert messages(bench.cutape("start", "out", "--graphs", "nodes")) == ["1 process recording"]
    stepper.do("by node", "new")
    bench.cutape("start", "out", "--graphs", "whole")
    stepper.do("whole again")
    trace = stepper.finish().trace
    assert workloads.labels(trace) == ["layer", "layer", "head", "head"] * 2
    assert len(trace.slices("gpu_graph")) == 2


@pytest.mark.alone
@pytest.mark.parametrize("cupti", ["", *other_cuptis()])
def test_sampled_graphs_have_the_totals_of_every_node(bench, cupti):
    options = ["--graphs", "sampled:10", *(["--cupti", cupti] if cupti else [])]
    recording = bench.record("gpu_figures", "graph", options=options)
    (spin,) = recording.report["kernels"]
    assert (spin["count"], spin["estimated"], recording.info["lost"]) == (4 + 150, True, {})
    assert spin["total_ns"] - 4 * 5e6 == pytest.approx(50 * 60e3, rel=0.1)
    whole = len(recording.trace.slices("gpu_graph"))
    assert 38 <= whole <= 45
    assert len(recording.trace.slices("kernel")) == 4 + 3 * (50 - whole)


@needs_nsys
def test_copies_between_two_contexts_of_one_gpu_are_recorded(bench):
    assert assert_counts_equal_nsys(bench, bench.program("gpu_graphs"), "peers").info["copies"] >= 3


@pytest.mark.alone
def test_a_sample_does_not_slow_the_launches_after_it(bench):
    whole, sampled = (bench.record("gpu_graphs", "usual-launch", options=["--graphs", m]) for m in ("whole", "sampled"))
    # Timed in place, they would take 13% longer.
    assert int(sampled.run.stdout.split()[0]) < 1.05 * int(whole.run.stdout.split()[0])
    assert [row["count"] for row in sampled.report["kernels"]] == [200 * 300]


@pytest.mark.parametrize("case", ["layers", "updated", "reused", "conditional"])
def test_sampled_graphs_follow_updates_and_conditions(bench, case):
    recording = bench.record("gpu_graphs", case, options=["--graphs", "sampled"])
    assert recording.run.stdout == bench.run(bench.program("gpu_graphs"), case).stdout
    if case != "conditional":
        by_node = bench.record("gpu_graphs", case)
        for table in ("kernels", "calls"):
            sampled, true = ({row["name"]: row["count"] for row in each.report[table]} for each in (recording, by_node))
            assert sampled == true
        labels = [
            {kernel["args"].get("captured in") for kernel in each.trace.slices("kernel")}
            for each in (recording, by_node)
        ]
        assert labels[0] == labels[1]


@pytest.mark.alone
def test_a_whole_graph_that_hangs_is_pointed_at(bench):
    running = bench.start(
        bench.command, "record", "-o", "out", "--graphs", "whole", bench.program("gpu_graphs"), "hang"
    )
    running.stdout.readline()
    time.sleep(1)
    live = bench.recording().info
    assert running.wait(60) == 0
    assert (live["graphs"], [each["name"] for each in live["unfinished"]]) == (2, ["Graph launch"])
    assert bench.recording().trace.slices("gpu_graph")[2]["dur"] == pytest.approx(2e6, rel=0.02)


@needs_nsys
@pytest.mark.parametrize(
    ("case", "options"),
    [
        pytest.param("compiled", ["--pytorch"], marks=[needs("torch"), pytest.mark.slow]),
        pytest.param("tokens", [], marks=[needs("transformers"), pytest.mark.slow]),
        pytest.param("eager", ["--pytorch"], marks=needs("torch")),
        pytest.param("graphed", [], marks=needs("torch")),
        pytest.param("triton_kernel", [], marks=needs("triton")),
        pytest.param("jax_steps", [], marks=[needs("jax"), pytest.mark.slow]),
        pytest.param("cupy_steps", [], marks=needs("cupy")),
    ],
)
def test_frameworks(bench, case, options):
    # nsys 2025.3 stops at an event that it cannot process, if it traces JAX's NVTX.
    traces = "cuda" if case == "jax_steps" else "cuda,nvtx"
    trace = assert_counts_equal_nsys(bench, sys.executable, FRAMEWORKS, case, options=options, nsys_traces=traces).trace
    if hasattr(workloads, case):
        getattr(workloads, case)(trace)


@needs("torch")
def test_nccl_collectives_have_their_arguments(bench):
    workloads.nccl(bench.record(sys.executable, FRAMEWORKS, "nccl").trace)


@needs("torch")
def test_torchrun(bench):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    first, second = bench.record(sys.executable, *torchrun, FRAMEWORKS, "two_ranks").processes[:2]
    assert (first["rank"], second["rank"]) == (0, 1)
    assert first["kernels"] == second["kernels"] > 0
