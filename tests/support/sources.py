"""Reads what `cutape source` says, and finds the lines that it should be about."""

import json

from support.bench import ROOT

TRANSPOSE = ROOT / "examples/transpose.cu"


def line_with(text, file=TRANSPOSE):
    (number,) = (number for number, line in enumerate(file.read_text().splitlines(), 1) if text in line)
    return number


def kernels_of(recording, *options):
    """By their names, without parameters."""
    said = recording.bench.cutape("source", recording.folder, "--format", "json", *options).stdout
    return {kernel["name"].split("(")[0]: kernel for kernel in json.loads(said)["kernels"]}


def findings_of(kernel):
    return [finding["text"] for finding in kernel["findings"]]


def line_of(kernel, number):
    (line,) = (line for line in kernel["lines"] if line["line"] == number and "/include/" not in line["file"])
    return line


def assert_each_transpose_is_blamed_rightly(kernels):
    assert findings_of(kernels["naive"]) == [f"line {line_with('= value;')}: 32 sectors a request where 4 would do"]
    assert findings_of(kernels["tiled"]) == [f"line {line_with('= tile[')}: 32-way bank conflict"]
    assert findings_of(kernels["padded"]) == []


def assert_one_padded_tile_is_counted_rightly(kernel):
    """Eight warps each move four rows of 32 floats, which are four sectors or one wavefront."""
    for text in ("wide[threadIdx.y + row][threadIdx.x] =", "= wide["):
        line = line_of(kernel, line_with(text))
        assert [line[key] for key in ("sectors", "ideal_sectors", "wavefronts", "ideal_wavefronts")] == [
            128,
            128,
            32,
            32,
        ]
        for moves in ("sectors", "wavefronts"):
            moving = [each for each in kernel["instructions"] if each["line"] == line["line"] and each[moves]]
            totals = [sum(each[key] for each in moving) for key in ("executed", "threads_executed", "threads_active")]
            assert totals == [32, 1024, 1024]


def assert_each_side_has_its_threads(kernel, lines, runs):
    """In each of two warps, 8 threads take one side and 24 the other, and store ten times."""
    for line, threads in zip(lines, (8, 24), strict=True):
        stores = [each for each in kernel["instructions"] if each["line"] == line and each["sectors"]]
        assert sum(each["threads_active"] for each in stores) == 2 * threads * 10 * runs
    assert kernel["divergent_branches"] >= 2 * runs


def assert_the_line_is_hot(kernel, number):
    assert line_of(kernel, number)["samples"] > 0.8 * kernel["samples"]
    assert findings_of(kernel)[0].endswith("of samples wait on global memory")


def assert_each_doubling_is_counted(kernel, file, number):
    """Five launches each load and store 4,096 floats."""
    line = line_of(kernel, number)
    assert (line["file"], line["ideal_sectors"]) == (str(file), 5 * 2 * 4096 * 4 // 32)


def assert_every_module_is_dumped_once_as_it_loads(bench):
    cubin = bench.code("transpose.cubin")
    steps = [cubin, bench.code(), cubin, "kill"]
    bench.record("driver_cases", "steps", *steps, options=["--dump-cubins", "a/b"], status=None)
    dumped = [path.read_bytes() for path in (bench.folder / "a/b").iterdir()]
    assert len(dumped) == 2
    assert cubin.read_bytes() in dumped
