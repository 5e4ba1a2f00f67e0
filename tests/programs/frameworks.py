"""Small programs in each framework, which print their results. The first argument picks one."""

import gc
import os
import sys


def small_model():
    import torch

    torch.manual_seed(0)
    layers = [torch.nn.Linear(64, 128), torch.nn.GELU(), torch.nn.Linear(128, 64)]
    return torch, torch.nn.Sequential(*layers).cuda(), torch.randn(32, 64, device="cuda")


def train(torch, model, inputs):
    for _ in range(3):
        with torch.profiler.record_function("my step"):
            loss = model(inputs).square().mean()
            loss.backward()
        gc.collect()
    print(loss.item(), next(model.parameters()).grad.sum().item())


def eager():
    train(*small_model())


def compiled():
    torch, model, inputs = small_model()
    # Tuning launches as many kernels as there is time for.
    options = {"triton.autotune_pointwise": False, "dynamic_scale_rblock": False, "compile_threads": 1}
    graphs = []
    options["post_grad_custom_post_pass"] = lambda graph: graphs.append([str(node.target) for node in graph.nodes])
    train(torch, torch.compile(model, fullgraph=True, options=options), inputs)
    print(graphs)


def graphed():
    torch, model, inputs = small_model()
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(inputs)
        with torch.cuda.graph(graph):
            outputs = inputs
            for index, layer in enumerate(model):
                with torch.cuda.nvtx.range(f"layer {index}"):
                    outputs = layer(outputs)
    for _ in range(4):
        graph.replay()
    print(outputs.sum().item())


def tokens():
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=256, **sizes)).cuda()
    prompt = torch.arange(3, 11, device="cuda")[None]
    print(model.generate(prompt, max_new_tokens=8, min_new_tokens=8, do_sample=False).tolist())


def triton_kernel():
    global tl  # Triton looks a kernel's names up in its module.
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def double(values, block: tl.constexpr):
        places = values + tl.program_id(0) * block + tl.arange(0, block)
        tl.store(places, 2 * tl.load(places))

    values = torch.ones(4096, device="cuda")
    for _ in range(5):
        double[(4,)](values, block=1024)
    print(values.sum().item())


def tensors():
    import torch

    torch.manual_seed(0)
    left, right = torch.randn(2, 512, 512).cuda()
    print(((left + right) @ right).sum().item())


def triton_tma():
    global tl
    import torch
    import triton
    import triton.language as tl
    from triton.tools.tensor_descriptor import TensorDescriptor

    @triton.jit
    def double_tile(tiles):
        tiles.store([0, 0], 2 * tiles.load([0, 0]))

    values = torch.ones(64, 64, device="cuda")
    double_tile[(1,)](TensorDescriptor.from_tensor(values, [64, 64]))
    print(values.sum().item())


def cupy_raw():
    import cupy

    source = 'extern "C" __global__ void fill(int* values) {\n  values[threadIdx.x] = 7;\n}'
    values = cupy.empty(64, dtype=cupy.int32)
    cupy.RawKernel(source, "fill", options=("-lineinfo",))((1,), (64,), (values,))
    print(values.get().sum())


def jax_steps():
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}
    import jax

    step = jax.jit(lambda weights: weights - 0.1 * jax.grad(lambda w: jax.numpy.tanh(w @ w).sum())(weights))
    weights = jax.numpy.eye(64)
    for _ in range(5):
        weights = step(weights)
    print(weights.sum(), weights.devices())


def jax_training():
    import jax
    import jax.numpy as jnp

    def loss(layers, values):
        for up, down in layers:
            normal = values * jax.lax.rsqrt(jnp.square(values).mean(-1, keepdims=True) + 1e-6)
            values += jax.nn.gelu(normal @ up) @ down
        return jax.nn.logsumexp(values.astype(jnp.float32), -1).mean()

    step = jax.jit(lambda layers, x: jax.tree.map(lambda w, g: w - 1e-3 * g, layers, jax.grad(loss)(layers, x)))
    layers = [[jnp.full(shape, 1e-3, jnp.bfloat16) for shape in ((1024, wide), (wide, 1024))] for wide in (1024, 8192)]
    values = jnp.ones((2048, 1024), jnp.bfloat16)
    for _ in range(30):
        layers = jax.block_until_ready(step(layers, values))


def triton_layers():
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def softmax(rows, width: tl.constexpr):
        cells = rows + tl.program_id(0) * width + tl.arange(0, width)
        powers = tl.exp(tl.load(cells))
        tl.store(cells, powers / tl.sum(powers))

    @triton.jit
    def halve(values, block: tl.constexpr):
        cells = values + tl.program_id(0) * block + tl.arange(0, block)
        tl.store(cells, tl.load(cells) / 2)

    values = torch.ones(8192, 2048, device="cuda")
    for _ in range(1000):
        softmax[(8192,)](values, width=2048)
        halve[(512,)](values, block=1024)
    torch.cuda.synchronize()


def cupy_steps():
    import cupy

    values = cupy.arange(4096, dtype="float32").reshape(64, 64) / 4096
    for _ in range(5):
        values = cupy.sin(values @ values)
    print(float(values.sum()))


def nccl():
    torch, _, inputs = small_model()
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    torch.distributed.all_reduce(inputs)
    print(inputs.sum().item())
    torch.distributed.destroy_process_group()


def two_ranks():
    """For torchrun. Rank 1 is late to each exchange. They share a GPU, which NCCL does not allow."""
    import time

    torch, model, inputs = small_model()
    torch.distributed.init_process_group("gloo")
    for _ in range(5):
        with torch.cuda.nvtx.range("step"):
            with torch.cuda.nvtx.range("load"):
                time.sleep(0.002 + 0.02 * torch.distributed.get_rank())
            with torch.cuda.nvtx.range("compute"):
                loss = model(inputs).square().mean()
                loss.backward()
            with torch.cuda.nvtx.range("exchange"):
                torch.distributed.all_reduce(loss.detach())
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
