"""Small jobs of different kinds, with no annotations unless they say so."""

import os
import random
import sys
import time

import torch


def convolutions():
    """24 steps of four micro-batches, in fp32 with no TF32, with autotuning. Step 15 sleeps for 200 ms."""
    torch.backends.cudnn.benchmark = "untuned" not in sys.argv
    torch.backends.cudnn.allow_tf32 = False
    layers = [torch.nn.Conv2d(3, 64, 3)]
    for _ in range(3):
        layers += [torch.nn.ReLU(), torch.nn.Conv2d(64, 64, 3)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(1, 25):
        time.sleep(0.2 if step == 15 else 0)
        for _ in range(4):
            model(torch.randn(32, 3, 96, 96, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()


def server():
    """30 requests of 5 to 15 tokens. A token replays a graph, and reads its result."""
    model = torch.nn.Sequential(*[torch.nn.Linear(2048, 2048) for _ in range(8)]).cuda().bfloat16()
    token = torch.zeros(4, 2048, device="cuda", dtype=torch.bfloat16)
    graph, lengths = torch.cuda.CUDAGraph(), random.Random(0)
    with torch.no_grad():
        model(token)
        with torch.cuda.graph(graph):
            logits = model(token)
        for _ in range(30):
            token.copy_(model(torch.randn(512, 2048, device="cuda", dtype=torch.bfloat16))[-4:].tanh())
            for _ in range(lengths.randint(5, 15)):
                graph.replay()
                logits.argmax().item()


def training(steps=60):
    """Launch-bound steps, with ranges."""
    model = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(12)]).cuda().bfloat16()
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    batch = torch.randn(256, 512, device="cuda", dtype=torch.bfloat16)
    for _ in range(steps):
        with torch.cuda.nvtx.range("step"):
            with torch.cuda.nvtx.range("forward"):
                loss = model(batch).square().mean()
            with torch.cuda.nvtx.range("backward"):
                loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    torch.cuda.synchronize()


def long_training():
    """Long enough for the light mode to time each of the top kernels some tens of times."""
    training(1200)


def trainings():
    """The short one, 21 times in turn, each in a process of its own."""
    import torch._dynamo  # noqa: F401 - an optimizer's first use would import it in each child

    for _ in range(21):
        if os.fork() == 0:
            training()
            sys.exit()
        os.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
