"""`record --light` on a real GPU. The full mode is the referee of its counts and its times."""

import concurrent.futures
import sys

import pytest

from support import light, lines
from support.bench import ROOT, Bench
from support.gpu import needs

FRAMEWORKS = ROOT / "tests/programs/frameworks.py"
JAX = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}
WHOLE = ["--graphs", "whole"]
WORK = ("kernels", "copies", "memsets", "graphs")


def top_five(recording):
    """The mean lengths of the kernels with the most time, after warm-up if there are steps."""
    report = recording.report
    rows = (report["steady"] or report)["kernels"]
    return {row["name"]: row["total_ns"] / row["count"] for row in rows}, [row["name"] for row in rows[:5]]


def assert_top_five_agree(full, estimated, slack=0):
    """Within a tenth, or within `slack` nanoseconds a launch."""
    true, names = top_five(full)
    found, _ = top_five(estimated)
    for name in names:
        print(f"{true[name]:10.0f} ns in full, {found.get(name, 0):10.0f} light: {name[:80]}")
    print(estimated.info["estimated_count"], "pieces of work are estimates")
    assert [found.get(name) for name in names] == pytest.approx([true[name] for name in names], rel=0.1, abs=slack)


@pytest.mark.parametrize("check", ["routes", "copies", "captures"])
def test_rules(bench, check):
    getattr(light, check)(bench)


@pytest.mark.alone
@pytest.mark.parametrize(
    "check", ["dependents", "dependents_apart", "chained", "periodic", "overtaken", "lifetimes", "dense"]
)
def test_rules_that_measure(bench, check):
    getattr(light, check)(bench)


@pytest.mark.alone
@pytest.mark.parametrize(
    "job", ["training", "launch-bound", "brief", "after-copies", "backward", "decoding", "sleepy", "once"]
)
def test_times_of_known_kernels(bench, job):
    """If these are off by the same microsecond, correct injection/hooks/estimation/latencies.h."""
    estimated = light.record(bench, job)
    assert_top_five_agree(light.record(bench, job, options=WHOLE), estimated, 500)
    estimated.assert_whole()


@pytest.mark.alone
def test_waits_in_a_loop_are_blamed_on_their_line(bench):
    light.planted_item(light.record(bench, "training", "item").report)


@pytest.mark.alone
@pytest.mark.parametrize(("behind", "then"), [(0, "sleep"), (100, "wait"), (2, "free"), (0, "per-thread")])
def test_a_hung_kernel_is_named_after_sigkill(bench, behind, then):
    light.assert_hang_is_named(light.hang(bench, behind, then), behind)


@pytest.mark.parametrize(("how", "call"), [("wait", "cuCtxSynchronize"), ("query", "cuStreamQuery")])
def test_a_fault_has_its_suspects(bench, how, call):
    light.fault(bench, how, call)


def test_the_runtime_can_reset_its_device_again_and_again(bench):
    recording = bench.record("gpu_cases", "resets", 3, options=["--light"])
    assert (recording.run.stdout, recording.info["kernels"], recording.info["notices"]) == ("reset\n", 3, [])


def test_the_runtimes_profiler_calls_are_obeyed(bench):
    assert bench.record("gpu_cases", "pauses", options=["--light", "--profiler-api"]).info["kernels"] == 30


def assert_counts_equal_the_full_modes(bench, *command):
    """Also checks that the program prints what it does alone. Each run compiles afresh, in a folder of its own."""

    def run(name, options):
        (bench.folder / name).mkdir()
        own = Bench(bench.build, bench.folder / name)
        caches = {variable: own.folder / variable for variable in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")}
        if not options:
            return own.run(*command, env=caches | JAX)
        return own.record(*command, options=[*options, "--export", "none"], env=caches | JAX)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        plain, full, estimated = pool.map(run, ["plain", "full", "light"], [[], WHOLE, ["--light"]])
    assert estimated.run.stdout == plain.stdout
    counts = [{row["name"]: row["count"] for row in each.report["kernels"]} for each in (estimated, full)]
    assert counts[0] == counts[1]
    assert [estimated.info[kind] for kind in WORK] == [full.info[kind] for kind in WORK]
    assert (estimated.info["lost"], estimated.info["notices"]) == ({}, [])


@pytest.mark.parametrize("case", ["layers", "updated", "conditional", "dependent", "waits"])
def test_counts_with_graphs_and_waits(bench, case):
    assert_counts_equal_the_full_modes(bench, bench.program("gpu_graphs"), case)


@pytest.mark.parametrize(
    "case",
    [
        pytest.param("compiled", marks=[needs("torch"), pytest.mark.slow]),
        pytest.param("tokens", marks=[needs("transformers"), pytest.mark.slow]),
        pytest.param("eager", marks=needs("torch")),
        pytest.param("graphed", marks=needs("torch")),
        pytest.param("nccl", marks=needs("torch")),
        pytest.param("triton_kernel", marks=needs("triton")),
        pytest.param("jax_steps", marks=[needs("jax"), pytest.mark.slow]),
        pytest.param("cupy_steps", marks=needs("cupy")),
    ],
)
def test_counts_with_frameworks(bench, case):
    assert_counts_equal_the_full_modes(bench, sys.executable, FRAMEWORKS, case)


def in_both_modes(bench, *command, env=None):
    return (bench.record(*command, options=[*mode, "--export", "none"], env=env) for mode in (WHOLE, ["--light"]))


@needs("torch")
@pytest.mark.alone
@pytest.mark.parametrize(("job", "slack"), [("convolutions", 5000), ("server", 1500), ("long_training", 0)])
def test_times_of_pytorch_jobs(bench, job, slack):
    """cuDNN runs the short kernels of these convolutions on two streams at once."""
    command = [sys.executable, ROOT / "tests/programs/jobs.py", job, "untuned"]  # So both runs have the same kernels.
    assert_top_five_agree(*in_both_modes(bench, *command), slack)


@pytest.mark.alone
@pytest.mark.parametrize(
    "job", [pytest.param("triton_layers", marks=needs("triton")), pytest.param("jax_training", marks=needs("jax"))]
)
def test_times_of_triton_and_jax(bench, job):
    assert_top_five_agree(*in_both_modes(bench, sys.executable, FRAMEWORKS, job, env=JAX), 1500)


@needs("torch")
def test_a_slow_loader_and_an_item_have_their_lines(bench):
    report = bench.record(sys.executable, lines.JOBS, "training", options=["--light"]).report
    advice = report["advice"][0]
    assert (advice["rule"], advice["location"]["line"]) == ("data-loader", lines.number_of("loader"))
    assert lines.line_with(report, "item")["syncs"] > 30
    assert lines.line_with(report, "backward")["launches"] > 60


@pytest.mark.parametrize(
    "profiler", [pytest.param("torch_profiler", marks=needs("torch")), pytest.param("jax_profiler", marks=needs("jax"))]
)
def test_another_profiler_sees_beside_it_what_it_does_alone(bench, profiler):
    command = [sys.executable, ROOT / "tests/programs/light_beside.py", profiler]
    alone = bench.run(*command, "alone", env=JAX).stdout
    recording = bench.record(*command, "beside", options=["--light"], env=JAX)
    assert recording.run.stdout == alone
    assert int(alone.split()[0]) > 0
    assert recording.info["kernels"] + recording.info["graphs"] >= 20
    assert (recording.info["lost"], recording.info["notices"]) == ({}, [])
