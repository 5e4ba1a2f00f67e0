"""What the traces of tests/programs/gpu_graphs.cu and frameworks.py must show.

The GPU tests check fresh recordings, and the end-to-end tests the tapes that were kept of them.
"""

import collections
import itertools
import struct

WORK = ("kernel", "gpu_memcpy", "gpu_memset")


def labels(trace):
    return [work["args"].get("captured in") for work in trace.slices(*WORK) if "graph id" in work["args"]]


def timeless(trace):
    """The ranges, the kernels and the tracks, but for a stream's further lanes, which depend on times."""
    ranges = trace.slices("user_annotation", "gpu_user_annotation")
    shown = sorted((e["cat"], e["ph"], e["name"], str(e.get("args"))) for e in ranges)
    kernels = sorted((e["name"], e["args"]["grid"]) for e in trace.slices("kernel"))
    return shown, kernels, [track for track in trace.tracks() if ", lane " not in track]


def layers(trace):
    assert labels(trace) == ["layer", "layer", "head", "head"] * 3
    nodes = [work["args"] for work in trace.slices(*WORK) if "graph id" in work["args"]]
    assert len({node["graph id"] for node in nodes}) == 1
    assert list(collections.Counter(node["graph node id"] for node in nodes).values()) == [3] * 4
    assert collections.Counter(trace.names("gpu_user_annotation")) == {"replay": 3, "model": 3, "layer": 6, "head": 3}


def updated(trace):
    assert labels(trace) == ["old", "old", "new", "new"]


def conditional(trace):
    assert labels(trace) == [None, "child", *["body", None] * 3] * 2
    first, second = (
        call["args"]["correlation"] for call in trace.slices("cuda_runtime") if "GraphLaunch" in call["name"]
    )
    assert [kernel["args"]["correlation"] for kernel in trace.slices("kernel")] == [first] * 7 + [second] * 7


def dependent(trace):
    kernels = trace.slices("kernel")
    for first, second in (kernels[:2], kernels[2:]):
        assert second["ts"] < first["ts"] + first["dur"]
        assert second["tid"] != first["tid"]


def waits(trace):
    long, short, other = (kernel["args"] for kernel in trace.slices("kernel"))
    first, second = long["stream"], other["stream"]
    told = [call["args"] for call in trace.slices("cuda_runtime") if "waits for" in call["args"]]
    assert [(each["waits for"], each.get("last work's correlation")) for each in told[:4]] == [
        (f"an event of stream {first}, on stream {second}", None),
        (f"an event of stream {first}", long["correlation"]),
        (f"stream {first}", short["correlation"]),
        ("all streams", other["correlation"]),
    ]
    assert told[1]["last work"] == "linger(unsigned long)"
    assert (max(trace.counter(f"stream {first}")), trace.counter(f"stream {first}")[-1]) == (2, 0)
    assert "Driver: loading a kernel" in trace.names("overhead")


def memory(trace):
    mebibytes = (round(size / 2**20) for size in trace.counter("device memory"))
    assert [size for size, _ in itertools.groupby(mebibytes)][-6:] == [64, 96, 32, 48, 32, 0]


def graphed(trace):
    assert [label for label, _ in itertools.groupby(labels(trace))] == ["layer 0", "layer 1", "layer 2"] * 4


def eager(trace):
    """Recorded with --pytorch."""
    ranges = collections.Counter((each["args"]["domain"], each["name"]) for each in trace.slices("user_annotation"))
    assert (ranges["PyTorch", "my step"], ranges["PyTorch", "aten::addmm"], ranges["PyTorch", "GeluBackward0"]) == (
        3,
        6,
        3,
    )
    assert ranges["Python", "garbage collection (generation 2)"] >= 3
    assert trace.names("gpu_user_annotation").count("GeluBackward0") == 3


def nccl(trace):
    arguments = trace.one("ncclAllReduce")["args"]
    assert (arguments["Message size [bytes]"], arguments["Reduction operation"]) == (32 * 64 * 4, "Sum")
    assert arguments["NCCL communicator ID"] != 0


RULES = [
    "launch-bound",
    "gpu-idle",
    "pageable-copy",
    "small-copies",
    "needless-sync",
    "allocation-in-loop",
    "small-grid",
    "default-stream",
]


def arguments(trace):
    """Of tests/programs/gpu_answers.cu. Returns the addresses that the program printed, as the trace has them."""
    calls = [(call["name"], call["args"]) for call in trace.slices("cuda_runtime", "cuda_driver")]
    assert all("params" in args for _, args in calls)
    first = {name: args["params"] for name, args in reversed(calls)}
    out, stream = first["cudaMalloc"]["devPtr"], first["cudaStreamCreateWithFlags"]["pStream"]
    assert (first["cudaMalloc"]["size"], first["cuMemAlloc"]["bytesize"]) == (500_000, 4096)
    assert [first["cudaMemcpy"][key] for key in ("src", "count", "kind")] == [out, 4, "cudaMemcpyDeviceToHost"]
    values = [
        ("int*", "Q", int(out, 16)),
        ("char", "b", 65),
        ("double", "d", -2.5),
        ("Pair", "i", 0x2030001),
        ("unsigned long long", "Q", 2**64 - 1),
        ("float", "f", 0.1),
        ("bool", "b", 1),
    ]
    expected = [
        {"offset": offset, "size": struct.calcsize(form), "type": name, "bytes": struct.pack(form, value).hex()}
        | ({} if name == "Pair" else {"value": out if name == "int*" else value})
        for offset, (name, form, value) in zip([0, 8, 16, 24, 32, 40, 44], values, strict=True)
    ]
    kernel = "known(int*, char, double, Pair, unsigned long long, float, bool)"
    launch = {"kernel": kernel, "grid": [2, 3, 4], "block": [8, 4, 2], "shared_memory": 512, "stream": stream}
    launches = [(name, args["params"]["launch"]) for name, args in calls if "launch" in args["params"]]
    assert launches[:4] == [
        (name, launch | {"arguments": expected})
        for name in ("cudaLaunchKernel", "cuLaunchKernel", "cuLaunchKernel", "cudaLaunchKernel")
    ]
    assert launches[4][1]["arguments"][1]["value"] == 1
    assert [name for name, args in calls if "error" in args] == [
        "cuModuleGetFunction",
        "cudaLaunchKernel",
        "cudaGetLastError",
    ]
    assert first["cuModuleGetFunction"]["name"] == "0x10"
    assert {"name": kernel} in [each["args"]["params"] for each in trace.slices("overhead") if "args" in each]
    assert "Module loaded" in trace.names("overhead")
    return [out, first["cuMemAlloc"]["dptr"], stream, first["cudaMemcpy"]["dst"]]
