import re
import statistics
import sys
import time

import pytest

from support.bench import ROOT
from support.gpu import needs
from support.replays import Replays, captures_of, edited_ptx, manifest_of, one_capture, verdict
from support.sources import kernels_of

FRAMEWORKS = ROOT / "tests/programs/frameworks.py"


class TestOnTheGpu(Replays):
    pass


def assert_all_replay(bench, *command, kernels="."):
    recording = bench.record(*command, options=["--capture-kernel", kernels])
    assert (recording.info["lost"], recording.info["notices"]) == ({}, [])
    folders = captures_of(recording)
    assert folders
    for folder in folders:
        assert any(region["before"] != region["after"] for region in manifest_of(folder)["regions"])
        assert verdict(bench, folder) == ["identical"]
    return folders


@pytest.mark.parametrize(
    "command", [("vector_add",), ("transpose",), ("gpu_kernels", "variables"), ("gpu_kernels", "pooled")], ids=" ".join
)
def test_the_runtimes_launches(bench, command):
    assert (assert_all_replay(bench, *command)[0] / "kernel.ptx").exists()


@needs("triton")
@pytest.mark.parametrize(
    ("case", "kernels"),
    [
        ("tensors", "elementwise"),
        ("tensors", "gemm|nvjet"),
        ("triton_kernel", "double:2"),
        ("triton_tma", "double_tile"),
    ],
)
def test_frameworks(bench, case, kernels):
    assert_all_replay(bench, sys.executable, FRAMEWORKS, case, kernels=kernels)


def test_ptx_for_this_gpus_own_features_compiles(bench):
    folder = one_capture(bench, "pooled")
    architecture = manifest_of(folder)["architecture"]
    if architecture < 90:
        pytest.skip("older GPUs have no features of their own")
    target = re.search(r"\.target sm_\d+", (folder / "kernel.ptx").read_text())[0]
    assert verdict(bench, folder, "--ptx", edited_ptx(folder, target, f".target sm_{architecture}a")) == ["identical"]


def capture_with_settings(bench, case, printed):
    """Also checks that the replay launches with the settings that the program did, and gets its result."""
    recording = bench.record("gpu_launch_settings", case, options=["--capture-kernel", "."])
    assert recording.run.stdout == printed
    (folder,) = captures_of(recording)
    again = bench.record(bench.command, "replay", folder, options=["--capture-kernel", "."])
    assert again.run.stdout.endswith("\nidentical\n")
    original, replayed = manifest_of(folder), manifest_of(*captures_of(again))
    for setting in ("grid", "block", "cluster", "cooperative", "shared_memory", "launch_attributes"):
        assert replayed[setting] == original[setting]
    assert replayed["function_attributes"] == original["function_attributes"]
    return original


def test_a_launch_keeps_its_clusters_its_shared_memory_and_its_attributes(bench):
    if manifest_of(one_capture(bench, "pooled"))["architecture"] < 90:
        pytest.skip("older GPUs have no clusters")
    manifest = capture_with_settings(bench, "clustered", "1 2 3 0 5 6 7 4 ")
    assert (manifest["cluster"], manifest["shared_memory"], manifest["cooperative"]) == ([4, 1, 1], 100_000, False)
    # In cuda.h, launch attribute 10 is the domain of memory barriers, and function attribute 8 the most shared memory.
    assert manifest["launch_attributes"]["10"].startswith("01000000")
    assert manifest["function_attributes"]["8"] == 100_000


@pytest.mark.parametrize("way", ["call", "attribute"])
def test_a_cooperative_launch_stays_one(bench, way):
    manifest = capture_with_settings(bench, f"cooperative-by-{way}", "1 2 3 4 5 6 7 0 ")
    assert (manifest["cooperative"], manifest["cluster"]) == (True, None)


def test_a_texture_is_named(bench):
    recording = bench.record("gpu_kernels", "textured", options=["--capture-kernel", "."])
    assert (captures_of(recording), recording.info["kernels"]) == ([], 1)
    assert "it uses a texture" in recording.run.stderr


@pytest.mark.alone
def test_a_replay_can_be_counted(bench):
    (folder,) = assert_all_replay(bench, "transpose", kernels="naive")
    again = bench.record(bench.command, "replay", folder, options=["--source", "counts"])
    assert kernels_of(again)["naive"]["findings"][0]["rule"] == "uncoalesced"


@pytest.mark.alone
def test_a_gigabyte_takes_seconds_and_little_memory(bench):
    def cost(*options):
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        start = time.monotonic()
        done = bench.run(
            sys.executable, "-c", measure, bench.command, "record", *options, bench.program("gpu_kernels"), "gigabyte"
        )
        return time.monotonic() - start, int(done.stdout) / 1000

    (plain_time, plain_megabytes), (seconds, megabytes) = (
        cost("-o", "plain"),
        cost("-o", "out", "--capture-kernel", "."),
    )
    print(f"{seconds - plain_time:.1f} s, {megabytes - plain_megabytes:.0f} MB")
    assert seconds - plain_time < 15
    assert megabytes - plain_megabytes < 100
    assert verdict(bench, "out/captures/1") == ["identical"]


@pytest.mark.alone
def test_launches_that_do_not_match_cost_little(bench):
    def seconds(*options):
        return float(bench.record("gpu_kernels", "launches", options=["--export", "none", *options]).run.stdout)

    ratios = [seconds("--capture-kernel", "absent") / seconds() for _ in range(3)]
    print(ratios)
    assert statistics.median(ratios) <= 1.5
