import itertools
import sys

import pytest

from support import workloads
from support.bench import ROOT
from support.gpu import GPU_WORK, assert_counts_equal_nsys, needs, needs_nsys, other_cuptis, toolkit_cupti
from support.trace import Trace


def overlap(first, second):
    return min(first["ts"] + first["dur"], second["ts"] + second["dur"]) - max(first["ts"], second["ts"])


@needs_nsys
@pytest.mark.alone
def test_the_pipeline_has_the_counts_of_nsys_and_its_copies_overlap_its_kernels(bench):
    trace = assert_counts_equal_nsys(bench, bench.program("pipeline")).trace
    assert any(overlap(*pair) > 0 for pair in itertools.product(trace.slices("kernel"), trace.slices("gpu_memcpy")))


@needs_nsys
@needs("torch")
def test_a_pytorch_step_has_the_counts_of_nsys(bench):
    trace = assert_counts_equal_nsys(bench, sys.executable, ROOT / "examples/train_step.py").trace
    assert trace.names("gpu_user_annotation").count("forward") == 5


@pytest.mark.alone
def test_a_kernel_that_spins_for_10_ms_measures_so(bench):
    (kernel,) = bench.record("gpu_cases", "spin", 1).trace.slices("kernel")
    print(kernel["dur"])
    assert kernel["dur"] == pytest.approx(10_000, rel=0.01)


@pytest.mark.alone
def test_concurrent_kernels_stay_concurrent_unless_serialized(bench):
    assert overlap(*bench.record("gpu_cases", "spin", 2).trace.slices("kernel")) > 9000
    assert overlap(*bench.record("gpu_cases", "spin", 2, options=["--serialize-kernels"]).trace.slices("kernel")) <= 0


@pytest.mark.parametrize("program", ["vector_add", "pipeline"])
def test_the_plain_cupti_set_up_gives_the_same_ranges_and_kernels(bench, program):
    plain = bench.record(
        program, options=["--api", "all", "--serialize-kernels"], env={"NVTX_INJECTION64_PATH": toolkit_cupti()}
    )
    assert workloads.timeless(plain.trace) == workloads.timeless(bench.record(program).trace)


@pytest.mark.alone
def test_kernels_survive_repeated_device_resets(bench):
    recording = bench.record("gpu_cases", "resets", 3)
    assert [kernel["dur"] for kernel in recording.trace.slices("kernel")] == pytest.approx([10_000] * 3, rel=0.01)
    assert recording.info["lost"] == {}


def test_a_driver_launch_a_failed_call_and_named_resources(bench):
    trace = bench.record("gpu_cases", "driver-api").trace
    kernel = trace.one("spin(unsigned long)", "kernel")["args"]
    assert (kernel["grid"], kernel["block"], kernel["shared memory"]) == ([2, 3, 4], [8, 4, 2], 512)
    assert trace.one("cuLaunchKernel", "cuda_driver")["args"]["correlation"] == kernel["correlation"]
    assert trace.one("cudaMalloc", "cuda_runtime")["args"]["error"] == "cudaErrorMemoryAllocation"
    assert f"stream {kernel['stream']} (legacy) in primary" in trace.tracks()


@pytest.mark.parametrize("cupti", ["", *other_cuptis()[:1]])
def test_cupti_handles_no_call_that_is_not_recorded_even_after_a_pause(bench, cupti):
    # It numbers each call that it handles, and handling the trivial ones would double what recording costs.
    options = ["--profiler-api", *(["--cupti", cupti] if cupti else [])]
    recording = bench.record("gpu_cases", "pauses", options=options)
    launches = [
        call["args"]["correlation"] for call in recording.trace.slices("cuda_runtime") if "Launch" in call["name"]
    ]
    print(launches)
    assert (len(launches), recording.info["kernels"], recording.info["lost"]) == (30, 30, {})
    assert launches[-1] - launches[-10] == launches[9] - launches[0] == 9
    assert launches[10] - launches[9] < 10


def test_serialized_kernels_are_recorded_between_pauses(bench):
    info = bench.record("gpu_cases", "pauses", options=["--profiler-api", "--serialize-kernels"]).info
    assert (info["kernels"], info["lost"], info["notices"]) == (30, {}, [])


def test_api_none_keeps_the_gpu_work_alone(bench):
    info = bench.record("pipeline", options=["--api", "none"]).info
    assert (info["kernels"], info["calls"], info["notices"]) == (24, 0, [])


def test_the_variables_alone_leave_a_trace(bench):
    bench.run(bench.program("vector_add"), env=bench.injected())
    trace = Trace(bench.recording().tape.with_suffix(".json"))
    assert trace.names("kernel") == ["vector_add(float const*, float const*, float*, int)"]
    assert "add" in trace.names("gpu_user_annotation")


@pytest.mark.parametrize("cupti", other_cuptis())
def test_other_versions_of_cupti_record_the_same(bench, cupti):
    info = bench.record("pipeline", options=["--cupti", cupti], env={"NVTX_INJECTION64_PATH": cupti}).info
    assert info["ranges"] == 50
    assert ([info[kind] for kind in GPU_WORK], info["lost"], info["notices"]) == ([24, 25, 1], {}, [])
    assert info["devices"][0]["name"].startswith("NVIDIA")


@pytest.mark.alone
def test_doctor_finds_that_all_works(bench):
    assert "GPU work can be recorded here" in bench.cutape("doctor").stdout
