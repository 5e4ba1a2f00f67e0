"""The benchmark's PyTorch workloads. It is driven as loops.cu is, and can run itself under Kineto or Proton."""

import argparse
import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import torch


def make_decoding_step() -> Callable[[], None]:
    """Replays one graph and waits for its token, as a server does."""
    width, nn = 2048, torch.nn
    with torch.device("cuda"):
        layers = [layer for _ in range(100) for layer in (nn.RMSNorm(width), nn.Linear(width, width), nn.SiLU())]
    model = nn.Sequential(*layers).bfloat16().requires_grad_(False)
    inputs = torch.randn(4, width, device="cuda", dtype=torch.bfloat16)
    model(inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = model(inputs)

    def step() -> None:
        graph.replay()
        outputs.argmax().item()

    return step


def make_step(name: str) -> tuple[Callable[[], None], int]:
    """Returns a step, and how many of them make a turn."""
    torch.manual_seed(0)
    if name == "decoding":
        return make_decoding_step(), 256
    width, heads, batch, length = (1024, 16, 16, 512) if name == "gpu-bound" else (256, 4, 8, 64)
    steps = {"gpu-bound": 2, "launch-bound": 5, "launch-bound-long": 100}[name]
    layers = [torch.nn.TransformerEncoderLayer(width, heads, 4 * width, batch_first=True) for _ in range(6)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    inputs = torch.randn(batch, length, width, device="cuda")

    def step() -> None:
        model(inputs).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(0 if name == "gpu-bound" else 15):
        step()
    return step, steps


def serve(requests: Path, replies: Path) -> None:
    step, steps = None, 0
    with requests.open() as names, replies.open("w") as answers:
        for name in names:
            if step is None:
                step, steps = make_step(name.strip())
            else:
                step()  # The other processes' turns have emptied the caches.
            torch.cuda.synchronize()
            start = time.perf_counter_ns()
            for _ in range(steps):
                with torch.cuda.nvtx.range("step"):
                    step()
            torch.cuda.synchronize()
            print(time.perf_counter_ns() - start, steps, file=answers, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requests", type=Path)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--kineto", type=Path, help="a folder for Kineto's trace, and the time that exporting took")
    parser.add_argument("--kineto-full", action="store_true", help="Kineto with operators, stacks and shapes")
    parser.add_argument("--proton", type=Path, help="the same for Proton's")
    arguments = parser.parse_args()

    if arguments.proton:
        import triton.profiler

        torch.cuda.init()
        triton.profiler.start(str(arguments.proton / "trace"), data="trace")
    with contextlib.ExitStack() as stack:
        if arguments.kineto:
            profiler = stack.enter_context(torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]))
        if arguments.kineto_full:
            stack.enter_context(torch.profiler.profile(with_stack=True, record_shapes=True))
        serve(arguments.requests, arguments.replies)
        if arguments.kineto_full:
            os._exit(0)  # To stop it takes minutes, and nothing here is about that.
    start = time.perf_counter()
    if arguments.kineto:
        profiler.export_chrome_trace(str(arguments.kineto / "trace.json"))
    if arguments.proton:
        triton.profiler.finalize(output_format="chrome_trace")
    if folder := arguments.kineto or arguments.proton:
        (folder / "export_seconds").write_text(str(time.perf_counter() - start))


if __name__ == "__main__":
    main()
