"""Ranks of real NCCL that share one GPU: torch_ranks.py HOW none|mismatch|absent|killed|slow [RANKS].

HOW is ddp, fsdp, graph, pipeline, or for four ranks, mesh.
With RANKS it starts them itself, and kills them when its input ends or one has been aborted. Rank 1 is the culprit.
"""

import datetime
import os
import signal
import socket
import subprocess
import sys
import threading
import time

FAULT_STEP = 12


def launch(count):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        job = {"WORLD_SIZE": str(count), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    ranks = [
        subprocess.Popen([sys.executable, *sys.argv[:3]], env=os.environ | job | {"RANK": str(rank)})
        for rank in range(count)
    ]
    told = threading.Thread(target=os.read, args=(0, 1), daemon=True)
    told.start()
    while told.is_alive() and None in (statuses := [rank.poll() for rank in ranks]):
        if set(statuses) - {None, 0, -signal.SIGKILL}:
            time.sleep(1)
            break
        time.sleep(0.1)
    for rank in ranks:
        rank.kill()
    sys.exit(int({rank.wait() for rank in ranks} != {0}))


def make_mesh(values):
    """Returns a step's calls besides DDP's, and this rank's groups. The last two reach NCCL as groups of calls."""
    import torch.distributed as dist

    rank = dist.get_rank()
    tensor, _ = dist.new_subgroups_by_enumeration([[0, 1], [2, 3]])
    data, _ = dist.new_subgroups_by_enumeration([[0, 2], [1, 3]])

    def communicate():
        dist.all_reduce(values[:32], group=tensor)
        dist.all_reduce_coalesced([values[:64], values[64:192]], group=data)
        sending = dist.P2POp(dist.isend, values[:256], (rank + 1) % 4)
        receiving = dist.P2POp(dist.irecv, values[256:512], (rank - 1) % 4)
        for work in dist.batch_isend_irecv([sending, receiving]):
            work.wait()

    return communicate, [tensor, data]


def make_pipeline(values):
    """The same, for stages that pass values forward and then back."""
    import torch.distributed as dist

    rank, stages = dist.get_rank(), range(dist.get_world_size())

    def communicate():
        for source, destination in ((rank - 1, rank + 1), (rank + 1, rank - 1)):
            if source in stages:
                dist.recv(values[:256], source)
            if destination in stages:
                dist.send(values[:256], destination)

    return communicate, []


def train(how, fault):
    rank = int(os.environ["RANK"])
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    os.environ.update(TORCH_NCCL_DUMP_ON_TIMEOUT="0", TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC="200")
    import torch
    import torch.distributed as dist
    from torch.cuda.nvtx import range as annotate

    torch.cuda.set_device(0)
    dist.init_process_group("nccl")
    model = torch.nn.Sequential(*[torch.nn.Linear(256, 256) for _ in range(2)]).cuda()
    metrics = torch.ones(1 << 20, device="cuda")
    dist.all_reduce(metrics[:16])
    communicate, groups = {"mesh": make_mesh, "pipeline": make_pipeline}.get(how, lambda _: (None, []))(metrics)
    graph = None
    if how in ("ddp", "mesh"):
        model = torch.nn.parallel.DistributedDataParallel(model)
    elif how == "fsdp":
        from torch.distributed.fsdp import fully_shard

        fully_shard(model)
    elif how == "graph":
        torch.cuda.synchronize()
        time.sleep(0.3)  # The watchdog must not be asking about earlier work during the capture.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            dist.all_reduce(metrics[:16])
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    for step in range(FAULT_STEP + 4):
        if step == FAULT_STEP:
            for group in (None, *groups):
                dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=7), group)
        strikes = fault if (rank, step) == (1, FAULT_STEP) or (rank, fault) == (1, "slow") else None
        if strikes in ("mismatch", "absent", "killed"):
            print("the hang begins", flush=True)
        with annotate("step"):
            with annotate("load"):
                time.sleep({"slow": 0.2, "absent": 20}.get(strikes, 0.005))  # the loading line
                if strikes == "killed":
                    os.kill(os.getpid(), signal.SIGKILL)
                batch = torch.randn(64, 256, device="cuda")
            if communicate:
                communicate()
            if strikes == "mismatch":
                with annotate("metrics"):
                    dist.broadcast(metrics, 0)  # the stray line
            if graph:
                graph.replay()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
    del graph
    dist.destroy_process_group()


if __name__ == "__main__":
    launch(int(sys.argv[3])) if len(sys.argv) > 3 else train(*sys.argv[1:3])
