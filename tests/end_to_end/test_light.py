"""`record --light`, on a stand-in for the driver whose streams take time."""

import signal
import sys

import pytest

from support import light
from support.bench import messages
from support.jobs import eventually


@pytest.fixture(autouse=True)
def timed_driver(bench):
    bench.environment["LD_LIBRARY_PATH"] = str(bench.build / "lib/stand_in_timed")


def test_every_way_to_the_driver_is_hooked(bench):
    registers = dict(light.routes(bench).sql("select name, registers from kernels"))
    assert (registers["linked"], registers["of_library"]) == (24, 40)


@pytest.mark.parametrize(
    "check",
    ["copies", "captures", "dependents", "dependents_apart", "chained", "periodic", "overtaken", "lifetimes", "dense"],
)
def test_rules(bench, check):
    getattr(light, check)(bench)


TOO_SHORT = pytest.mark.unsanitized("it adds half a microsecond to the time of a kernel of five", "thread")


@pytest.mark.parametrize(
    "job",
    [
        *(pytest.param(job, marks=TOO_SHORT) for job in ("launch-bound", "brief", "after-copies")),
        "backward",
        "decoding",
        "once",
        "sleepy",
    ],
)
def test_totals_are_within_a_tenth(bench, job):
    recording = light.record(bench, job, env={"STAND_IN_SLOW_EVENTS": 1} if job == "brief" else {})
    light.assert_totals_agree(recording, recording.asked)
    recording.assert_whole()


@TOO_SHORT
@pytest.mark.parametrize("job", ["launch-bound 200", "brief"])
@pytest.mark.parametrize("call", [12_000, 20_000])
def test_slow_launches_that_outlast_their_kernels_do_not_spoil_the_totals(bench, job, call):
    recording = light.record(bench, *job.split(), env={"STAND_IN_SLOW_LAUNCH_NS": call, "STAND_IN_SLOW_EVENTS": 1})
    light.assert_totals_agree(recording, recording.asked)


def test_a_training_job_has_its_steps_lines_and_streams_from_few_samples(bench):
    recording = light.record(bench, "training", options=["--light", "--detail", "all"], env={"STAND_IN_COUNTS": 1})
    *totals, counts = recording.run.stdout.splitlines()
    light.assert_totals_agree(recording, {name: int(total) for name, total in map(str.split, totals)})
    exchange = "ncclDevKernel_AllReduce"
    assert recording.counts == {"norm": 1920, "product": 1920, "attention": 1920, "add": 1960, exchange: 40}
    _, events, _, marks = counts.split()
    assert int(events) < 2 * 7800 / 8
    assert int(marks) == pytest.approx(7800 / 16, abs=40)

    report = recording.report
    assert report["steps"][0]["count"] == 40
    assert all(row["estimated"] for row in (*report["kernels"], report["lines"][0]))
    assert light.place(report["lines"][0]) == light.line_of("product")
    assert recording.sql(f"select sum(timing = 'sampled') > 30 from kernels where name = '{exchange}'") == [(1,)]
    # Each exchange waits for the work before it, and the update for the exchange.
    order = [name for (name,) in recording.sql("select name from kernels order by start_ns")]
    assert order == (["norm", "product", "attention", "add"] * 48 + [exchange, "add"]) * 40
    assert recording.sql("select name from names where kind = 'stream'") == [("exchanges",)]
    assert recording.sql(f"select distinct id from names join kernels on stream = id and kernels.name = '{exchange}'")

    # Only what was timed is drawn on a stream.
    trace = recording.trace
    assert {kernel["args"]["timing"] for kernel in trace.slices("kernel")} == {"sampled"}
    assert len(trace.slices("untimed_work")) == 7800 - len(trace.slices("kernel", "gpu_memcpy"))
    assert "cuEventRecord" in trace.names("cuda_driver")
    for command in (["report"], ["info"], ["export", "-o", "out.pftrace"], ["diff", recording.folder]):
        bench.cutape(command[0], recording.folder, *command[1:])
    recording.assert_whole()


def test_lines_that_launch_all_the_time_through_one_function_keep_their_own_stacks(bench):
    rows = light.record(bench, "hot-lines").sql("select name, stack_id, count(*) from kernels group by 1, 2")
    assert [(name, count) for name, _, count in rows] == [("left", 500), ("right", 500)]
    assert rows[0][1] != rows[1][1]


def test_waits_in_a_loop_are_blamed_on_their_line(bench):
    light.planted_item(light.record(bench, "training", "item").report)


def test_a_kernel_that_once_runs_long_makes_its_step_an_outlier_of_gpu_time(bench):
    report = light.record(bench, "training", "freak").report
    slowest = max(report["outliers"], key=lambda each: each["duration_ns"])
    assert (slowest["index"], slowest["cause"]) == (30, "compute")
    # It is named only if it happened to be timed.
    assert slowest["location"] is None or light.place(slowest["location"]) == light.line_of("norm")


def test_launches_that_block_have_their_times(bench):
    """They are long, since a thread that wakes late from such a call lengthens its kernel."""
    recording = light.record(bench, "once", 500, env={"CUDA_LAUNCH_BLOCKING": 1})
    light.assert_totals_agree(recording, recording.asked)


@pytest.mark.parametrize(("behind", "then"), [(0, "sleep"), (100, "wait"), (2, "free"), (0, "per-thread")])
def test_a_hung_kernel_is_named_after_sigkill(bench, behind, then):
    recording = light.hang(bench, behind, then)
    light.assert_hang_is_named(recording, behind)
    if behind == 100:
        assert not [kernel for kernel in recording.trace.slices("kernel") if "unfinished" in kernel["args"]]


def test_with_no_pinned_memory_a_hang_is_still_found(bench):
    recording = light.hang(bench, 0, "sleep", env={"STAND_IN_CANNOT_PIN": 1})
    assert "stuck" in {each["name"] for each in recording.info["unfinished"]}
    assert "cannot write progress marks" in recording.info["notices"][0]


def test_a_long_kernel_that_ends_is_no_longer_unfinished(bench):
    running = light.start(bench, "hang", 1000, 0, "wait")
    running.stdout.readline()
    assert running.stdout.readline() == "ended\n"
    eventually(lambda: bench.recording().info["kernels"] == 1006 and not bench.recording().info["unfinished"])
    running.communicate("\n", timeout=60)
    assert sum(row["total_ns"] for row in bench.recording().report["kernels"]) == pytest.approx(1e9, rel=0.1)


@pytest.mark.parametrize(
    ("how", "call"), [("wait", "cuCtxSynchronize"), ("query", "cuStreamQuery"), ("never", "a check of cutape's own")]
)
def test_a_fault_has_its_suspects(bench, how, call):
    light.fault(bench, how, call)


@pytest.mark.parametrize(("way", "status"), [("return", 0), ("handler", 0), ("_exit", 0), ("signal", -signal.SIGTERM)])
def test_the_last_launches_are_kept_however_the_program_ends(bench, way, status):
    recording = light.record(bench, "leave", way, status=status)
    assert recording.counts == {"last": 100}
    recording.assert_whole()


def test_a_program_can_exit_while_its_threads_launch(bench):
    info = light.record(bench, "exit-while-busy").info
    assert (info["complete"], info["kernels"] > 0, info["notices"]) == (True, True, [])


def test_only_what_the_profiler_api_asks_for_is_recorded(bench):
    recording = light.record(bench, "profiler-api", options=["--light", "--profiler-api"])
    assert recording.counts == {"inside": 30}
    light.assert_totals_agree(recording, {"inside": 30 * 100e3})
    recording.assert_whole()


def test_blocks_and_a_failure_to_allocate_have_their_lines(bench):
    (memory,) = light.record(bench, "out-of-memory").report["memory"]
    assert [(light.place(each), each["bytes"]) for each in memory["holders"]] == [
        (light.line_of("allocation"), 64 << 20)
    ]
    assert memory["out_of_memory"][0]["requested_bytes"] == 1 << 40


def test_a_burst_that_outruns_the_reader_is_all_counted(bench):
    info = light.record(bench, "flood", 50_000, 1000, env={"STAND_IN_INSTANT": 1}).info
    assert info["kernels"] + info["lost"].get("launch_unlogged", 0) == 50_000
    assert info["kernels"] > 32 << 10


def test_a_form_of_a_function_that_is_too_new_is_left_alone_and_announced(bench):
    recording = light.record(bench, "future-form")
    assert recording.counts == {"same": 1}
    assert [notice.split(":")[0] for notice in recording.info["notices"]] == [
        "calls of cuLaunchCooperativeKernel may be missing"
    ]


PYTHON_PROGRAM = """
import ctypes
print(hasattr(ctypes.CDLL(None), "cuLaunchKernel"))
cuda, handle, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
print(hasattr(cuda, "cuMemcpyBatchAsync"), hasattr(ctypes.CDLL(None), "cuMemcpyBatchAsync"))
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0), cuda.cuCtxSetCurrent(handle)
cuda.cuModuleLoadData(ctypes.byref(handle), b".entry from_python(")
cuda.cuModuleGetFunction(ctypes.byref(kernel), handle, b"from_python")
print(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, ctypes.pointer(ctypes.pointer(ctypes.c_long(9))), None))
"""


@pytest.mark.unsanitized("Python is not instrumented")
def test_a_program_that_loads_the_driver_itself_finds_only_what_it_would_alone(bench):
    (bench.folder / "job.py").write_text(PYTHON_PROGRAM)
    recording = bench.record(sys.executable, "job.py", options=["--light"])
    assert recording.run.stdout == bench.run(sys.executable, "job.py").stdout == "False\nFalse False\n0\n"
    assert [(row["line"], row["launches"]) for row in recording.report["lines"] if row["launches"]] == [(9, 1)]


@pytest.mark.unsanitized("Python is not instrumented")
def test_a_driver_that_is_reached_past_the_hooks_is_announced(bench):
    program = """if True:
        import ctypes
        libc = ctypes.CDLL("libc.so.6")
        libc.dlsym.restype, libc.dlsym.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_char_p]
        cuda = ctypes.CDLL("libcuda.so.1")
        cuda.cuInit(0)
        retain = libc.dlsym(cuda._handle, b"cuDevicePrimaryCtxRetain")
        ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(retain)(ctypes.byref(ctypes.c_void_p()), 0)
    """
    (notice,) = bench.record(sys.executable, "-c", program, options=["--light"]).info["notices"]
    assert notice.startswith("GPU work is missing: the program reaches the driver past the hooks")


def test_children_are_hooked_and_rtld_next_still_depends_on_its_caller(bench):
    # The hook on `execve` finds libc's by RTLD_NEXT, and `routes` our export from the program.
    recording = bench.record("/bin/sh", "-c", f"env {bench.program('light_cases')} routes", options=["--light"])
    assert recording.info["kernels"] == 24


@pytest.mark.unsanitized("a sanitizer's runtime must be the first library")
def test_with_no_launcher_it_says_what_it_needs_and_works_once_that_is_preloaded(bench):
    variables = bench.injected() | {"CUTAPE_LIGHT": 1, "CUTAPE_EXPORT": "none"}
    said = messages(bench.run(bench.program("light_cases"), "leave", "return", env=variables))
    assert said[0].startswith("cannot record GPU work: --light needs its hooks to be preloaded")
    variables |= {"LD_PRELOAD": bench.build / "lib/libcutape_light.so", "CUTAPE_OUTPUT": "preloaded"}
    bench.run(bench.program("light_cases"), "leave", "return", env=variables)
    assert bench.recording("preloaded").info["kernels"] == 100


@pytest.mark.parametrize("flags", [["--args"], ["--graphs", "nodes"], ["--source", "counts"], ["--no-exit-hooks"]])
def test_flags_that_cannot_work_with_it_are_refused(bench, flags):
    said = messages(bench.cutape("record", "--light", *flags, "true", status=2))
    assert said[0].startswith(f"{' '.join(flags)} cannot be used with --light: ")
    said = messages(bench.cutape("record", *flags, "true", env={"CUTAPE_LIGHT": 1}, status=2))
    assert "cannot be used with CUTAPE_LIGHT" in said[0]


def test_a_variable_that_cannot_work_with_it_is_reported_once_and_ignored(bench):
    recording = light.record(bench, "leave", "return", env={"CUTAPE_ARGS": 1})
    assert [line for line in messages(recording.run) if "CUTAPE_ARGS" in line] == [
        'CUTAPE_ARGS cannot be "1" with --light, and is ignored; it needs CUPTI, which a light recording never loads'
    ]
    assert recording.counts == {"last": 100}
