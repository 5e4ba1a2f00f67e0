import csv
import json
import re
import shutil
import statistics
import sys
import time

import pytest

from support import sources
from support.bench import ROOT
from support.gpu import needs
from support.replays import captures_of, verdict
from support.sources import kernels_of, line_of, line_with

pytestmark = pytest.mark.alone
PROGRAM = ROOT / "tests/programs/gpu_kernels.cu"
FRAMEWORKS = ROOT / "tests/programs/frameworks.py"


def measured(bench, mode, *command, options=(), may_lose=("samples_dropped",), **run_options):
    recording = bench.record(*command, options=["--source", mode, *options], **run_options)
    print(recording.run.stderr)
    assert recording.info["notices"] == []
    assert set(recording.info["lost"]) <= set(may_lose)
    return recording


def test_the_transposes(bench):
    recording = measured(bench, "counts", "transpose", 32)
    assert (recording.run.stdout, recording.info["kernels"]) == ("0 elements are wrong\n", 3)
    sources.assert_one_padded_tile_is_counted_rightly(kernels_of(recording)["padded"])
    sources.assert_each_transpose_is_blamed_rightly(kernels_of(recording))


@pytest.mark.parametrize(("case", "runs"), [("divergent", 1), ("divergent reset reset", 3), ("graph", 3)])
def test_a_divergent_branch_alone_across_resets_and_in_a_graph(bench, case, runs):
    may_lose = ["no_times"] if case == "graph" else []  # CUPTI does not time a graph's kernels while it counts them.
    kernel = kernels_of(measured(bench, "counts", "gpu_kernels", *case.split(), may_lose=may_lose))["diverge"]
    lines = [line_with(text, PROGRAM) for text in ("A quarter of the threads", "The rest")]
    sources.assert_each_side_has_its_threads(kernel, lines, runs)


@pytest.mark.parametrize("mode", ["counts", "samples"])
def test_one_launch_carries_its_correlation(bench, mode):
    recording = measured(bench, mode, "gpu_kernels", "hot", options=["--kernel", "chase:3"])
    third = [each for each in recording.trace.slices("kernel") if each["name"].startswith("chase")][2]
    assert {name: kernel["correlation"] for name, kernel in kernels_of(recording).items()} == {
        "chase": third["args"]["correlation"]
    }


@pytest.mark.skipif(not shutil.which("ncu"), reason="Nsight Compute is not installed")
def test_totals_equal_nsight_computes_and_take_no_longer(bench):
    def timed(work):
        start = time.monotonic()
        return work(), time.monotonic() - start

    program = bench.program("transpose")
    recording, ours = timed(lambda: bench.record(program, options=["--source", "counts"]))
    _, theirs = timed(lambda: bench.run("ncu", "--clock-control", "none", "--section", "SourceCounters", program))
    print(f"cutape {ours:.2f} s, ncu {theirs:.2f} s")
    bench.run(
        "ncu",
        "--clock-control",
        "none",
        "--metrics",
        "smsp__inst_executed.sum",
        "--csv",
        "--log-file",
        "ncu.csv",
        program,
    )
    rows = csv.DictReader(line for line in (bench.folder / "ncu.csv").read_text().splitlines() if line.startswith('"'))
    referee = {row["Kernel Name"].split("(")[0]: int(row["Metric Value"].replace(",", "")) for row in rows}
    assert {name: kernel["executed"] for name, kernel in kernels_of(recording).items()} == referee
    assert ours <= theirs


def test_sampling_finds_the_hot_line_and_costs_little(bench):
    plain, sampled = [], []
    for _ in range(3):
        plain.append(float(bench.run(bench.program("gpu_kernels"), "hot").stdout))
        recording = measured(bench, "samples", "gpu_kernels", "hot")
        sampled.append(float(recording.run.stdout))
    print(plain, sampled)
    kernel = kernels_of(recording)["chase"]
    sources.assert_the_line_is_hot(kernel, line_with("The hot line", PROGRAM))
    assert recording.info["kernels"] == 101
    # Each multiprocessor is busy throughout, and gives a sample every 65,536 cycles.
    device = next(line for line in recording.text if line.startswith("DEVICE"))
    multiprocessors, megahertz = map(int, re.search(r"multiprocessors (\d+), clock (\d+) MHz", device).groups())
    microseconds = recording.report["kernels"][0]["total_ns"] / 1000
    print(kernel["samples"], multiprocessors * megahertz * microseconds / 2**16)
    assert kernel["samples"] > 0.6 * multiprocessors * megahertz * microseconds / 2**16
    assert statistics.median(sampled) <= 1.1 * statistics.median(plain)


def test_samples_outlast_a_reset_a_pause_and_a_kill(bench):
    def sampled(*case, **options):
        recording = measured(bench, "samples", "gpu_kernels", *case, **options)
        return kernels_of(recording)["chase"]["samples"], recording.info["kernels"]

    once, kernels = sampled("hot")
    assert sampled("hot", "reset") == (pytest.approx(2 * once, rel=0.1), 2 * kernels)
    assert sampled("hot-between-pauses", options=["--profiler-api"]) == (pytest.approx(once, rel=0.1), kernels)
    assert sampled("hot-and-killed", status=None) == (pytest.approx(once, rel=0.1), kernels)


def test_samples_outlast_their_module(bench):
    def samples_a_millisecond(*words):
        recording = measured(bench, "samples", "driver_cases", "long_walks", bench.code(), *words)
        return kernels_of(recording)["walk"]["samples"] / (recording.report["kernels"][0]["total_ns"] / 1e6)

    kept, unloaded = samples_a_millisecond(), samples_a_millisecond("unload")
    print(kept, unloaded)
    assert unloaded == pytest.approx(kept, rel=0.1)


@pytest.mark.parametrize("options", [[], ["--kernel", "add:1"]])
def test_a_program_of_the_driver_api_is_counted(bench, options):
    recording = measured(bench, "counts", "driver_cases", "add", bench.code(), 1024, options=options)
    assert kernels_of(recording)["add"]["sectors"] == 3 * 1024 * 4 // 32


def test_every_module_is_dumped_once_as_it_loads(bench):
    sources.assert_every_module_is_dumped_once_as_it_loads(bench)


def test_a_cubin_that_the_driver_compiled_is_dumped_and_runs(bench):
    recording = bench.record("vector_add", options=["--dump-cubins", "cubins", "--capture-kernel", ".:1"])
    (capture,) = captures_of(recording)
    (cubin,) = (bench.folder / "cubins").iterdir()
    assert verdict(bench, capture, "--cubin", cubin) == ["identical"]


def test_sampling_leaves_a_graph_unharmed(bench):
    assert measured(bench, "samples", "gpu_kernels", "graph").info["kernels"] == 3


def test_counting_starts_and_stops_with_the_recording(bench):
    recording = measured(bench, "counts", "gpu_cases", "pauses", options=["--profiler-api"])
    assert (kernels_of(recording)["spin"]["instructions"][0]["executed"], recording.info["kernels"]) == (30, 30)


def test_threads_that_launch_while_kernels_are_being_patched_do_not_hang(bench):
    recording = measured(bench, "counts", "gpu_kernels", "many", timeout=60)
    assert [kernel["instructions"][0]["executed"] for kernel in kernels_of(recording).values()] == [600] * 48
    assert recording.info["kernels"] == 600 * 48


@needs("torch")
def test_a_training_step_is_counted_whole_and_its_results_are_unchanged(bench):
    recording = measured(bench, "counts", sys.executable, FRAMEWORKS, "eager", timeout=60)
    assert recording.run.stdout == bench.run(sys.executable, FRAMEWORKS, "eager").stdout
    counted = json.loads(bench.cutape("source", recording.folder, "--format", "json").stdout)["kernels"]
    assert {kernel["name"] for kernel in counted} == {kernel["name"] for kernel in recording.report["kernels"]}


@needs("triton")
def test_a_triton_kernel_maps_to_its_python_lines_among_many_modules(bench):
    kernels = kernels_of(measured(bench, "counts", sys.executable, FRAMEWORKS, "triton_kernel"))
    sources.assert_each_doubling_is_counted(kernels["double"], FRAMEWORKS, line_with("tl.store(places", FRAMEWORKS))
    assert len({kernel["cubin"] for kernel in kernels.values()}) >= 3


@needs("cupy")
def test_a_kernel_from_nvrtc(bench):
    kernel = kernels_of(measured(bench, "counts", sys.executable, FRAMEWORKS, "cupy_raw"))["fill"]
    assert line_of(kernel, 2)["sectors"] == 8
