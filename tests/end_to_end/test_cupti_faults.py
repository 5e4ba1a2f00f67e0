"""Where CUPTI stops, misleads or is a version that cutape has not met."""

import os
import re
import signal
import time

import pytest

from support.bench import ROOT, messages
from support.survival import assert_the_hang_is_all_there, kill_a_second_into_a_hang


@pytest.mark.parametrize(
    ("way", "cause"),
    [("fatal", "CUPTI shut itself down after an error"), ("taken", "another profiler in this process took CUPTI over")],
)
def test_it_says_within_a_second_that_recording_has_stopped(bench, way, cause):
    bench.use_stand_in_driver()
    running = bench.start(bench.command, "record", "-o", "out", bench.program("cupti_cases"), "stop", way)
    assert running.stdout.readline() == "stopped\n"
    stopped = time.monotonic()
    said = running.stderr.readline()
    assert time.monotonic() - stopped < 1
    assert said.startswith(f"cutape: GPU work is missing from here on: {cause}")
    assert "lost nothing" not in running.communicate("more launches")[1]
    assert running.returncode == 0
    assert len(bench.recording().info["notices"]) == 1


def test_a_program_that_is_only_idle_is_not_taken_for_one_that_cupti_has_left(bench):
    bench.use_stand_in_driver()
    running = bench.start(bench.command, "record", "-o", "out", bench.program("cupti_cases"), "stop", "not")
    time.sleep(1)
    running.communicate("ab")
    info = bench.recording().info
    assert (info["kernels"], info["calls"], info["notices"]) == (3, 3, [])


@pytest.mark.parametrize(("where", "settings"), [("start", {}), ("profiler-start", {"CUTAPE_PROFILER_API": "1"})])
def test_ranges_reach_the_tape_while_a_programs_thread_is_stuck_in_cupti(bench, where, settings):
    bench.use_stand_in()
    bench.environment |= settings
    running = bench.start(bench.command, "record", "-o", "out", bench.program("stuck_cupti_cases"), where)
    assert running.stdout.readline() == "stuck\n"
    running.stdin.write("x")
    running.stdin.flush()
    assert running.stdout.readline() == "annotated\n"
    time.sleep(1)
    # With no chance of a last flush.
    os.kill(int(running.stdout.readline()), signal.SIGKILL)
    running.communicate()
    assert bench.recording().trace.names("user_annotation").count("meanwhile") == 1


def test_after_an_unloading_kernels_have_the_names_of_their_launches(bench):
    bench.use_stand_in()
    assert bench.record("cupti_cases", "reload").trace.names("kernel") == ["kernel_1", "kernel_2", "kernel_3"]


@pytest.mark.parametrize("error", [220, 226, 700, 721, 810, 911])
def test_a_fault_that_only_a_query_reports_is_seen(bench, error):
    bench.use_stand_in()
    recording = bench.record("cupti_cases", "queried-fault", error)
    fault = recording.info["fault"]
    assert (fault["call"], [each["name"] for each in fault["suspects"]]) == ("cuEventQuery", ["converge(float*, int)"])
    assert any(line.startswith("GPU fault") for line in messages(recording.run))


def test_a_query_with_a_harmless_error_is_no_fault(bench):
    bench.use_stand_in()
    assert bench.record("cupti_cases", "queried-fault", 400).info["fault"] is None


@pytest.mark.parametrize(("gpus", "states"), [(1, ["on", "off", "on"]), (2, ["on", "on", "on"])])
def test_copies_between_gpus_are_recorded_unless_there_can_be_none(bench, gpus, states):
    bench.use_stand_in_driver()
    assert bench.record("cupti_cases", "peer-copies", env={"STAND_IN_GPU_COUNT": gpus}).run.stdout.split() == states


@pytest.mark.parametrize("layout", ["same", "different"])
def test_a_new_cupti_is_trusted_only_if_its_raw_times_agree_with_its_records(bench, layout):
    bench.use_stand_in()
    bench.environment |= {"STAND_IN_VERSION": "130900", "STAND_IN_LAYOUT": layout}
    recording, stderr = kill_a_second_into_a_hang(bench, bench.program("stand_in_survival"), "middle", "same-thread")
    assert ("with this CUPTI" in stderr) == (layout == "different")
    if layout == "same":
        assert_the_hang_is_all_there(recording)
    else:
        assert not any("provisional" in kernel["args"] for kernel in recording.trace.slices("kernel"))


def test_doctor_makes_no_call_to_cupti_where_there_is_no_driver(bench):
    bench.use_stand_in()
    text = bench.cutape("doctor", env={"STAND_IN_VERSION": "crash", "CUDA_VISIBLE_DEVICES": ""}, status=1).stdout
    assert re.search(r"^ok +CUPTI", text, re.MULTILINE)


def test_every_function_of_the_toolkit_has_a_purpose(bench):
    folder = re.search(r"FOLDER_OF_cupti_h:PATH=(.*)", (bench.build / "CMakeCache.txt").read_text())[1]
    headers = "".join((ROOT / folder / f"cupti_{api}_cbid.h").read_text() for api in ("driver", "runtime"))
    functions = set(re.findall(r"TRACE_CBID_+cu(?:da|64)?([A-Za-z0-9]+)", headers))
    listed = re.sub(r"#.*|k\w+:", "", (ROOT / "injection/cupti/callbacks/call_purposes.txt").read_text()).split()
    assert len(functions) > 500
    assert sorted(functions - set(listed)) == []
    assert len(listed) == len(set(listed))
