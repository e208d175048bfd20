"""Usage: training.py CASE... Distributed training, in which the last rank misbehaves in each of the ways in turn.

Every rank prints "ready CASE" as one begins. A case that can end does so when there is a file of its name.
WORKERS is the number of each rank's DataLoader workers, TIMEOUT that of a collective, and BACKEND may be nccl.
"""
import ctypes
import datetime
import os
import sys
import threading
import time

import torch
import torch.distributed as dist

rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
size = int(os.environ.get("WORLD_SIZE") or os.environ["SLURM_NTASKS"])
is_odd = rank == size - 1
os.environ.setdefault("MASTER_ADDR", "n" + os.environ.get("SLURM_JOB_NODELIST", "n1").lstrip("n[")[0])
os.environ.setdefault("MASTER_PORT", "29611")
backend = os.environ.get("BACKEND", "gloo")
device = "cuda" if backend == "nccl" else "cpu"
timeout = datetime.timedelta(seconds=int(os.environ.get("TIMEOUT", "1800")))
case = ""


def await_end():
    while not os.path.exists(case):
        time.sleep(0.1)


def compute(seconds):
    end = time.monotonic() + seconds
    matrix = torch.ones(200, 200)
    while time.monotonic() < end and not os.path.exists(case):
        matrix @ matrix  # computes


class Shards(torch.utils.data.Dataset):
    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        if is_odd and index == 5:
            if case == "loader":
                await_end()  # waits for a shard
            if case == "worker-fault":
                ctypes.string_at(0)  # faults in the worker
            if case == "worker-error":
                raise OSError(5, "shard 5 is unreadable")
        return torch.ones(4)


def sync_metrics():
    has_ended = torch.tensor([float(os.path.exists(case))], device=device)
    dist.all_reduce(has_ended)  # syncs the metrics
    return has_ended.item() > 0


def spin_until(work):
    """As a rank of NCCL's does, which goes on from a collective and then waits in CUDA."""
    while not work.is_completed():
        pass


def hold(lock):
    await_end()
    lock.release()


def misbehave():
    one = torch.ones(1, device=device)
    if case == "skip" and is_odd:
        dist.barrier()  # skips the metrics
    if case == "spin-skip":
        spin_until(dist.barrier(async_op=True) if is_odd else dist.all_reduce(one, async_op=True))
    if case == "spin-late":
        if is_odd:
            await_end()
        spin_until(dist.all_reduce(one, async_op=True))  # is started in time
    if case == "sizes":
        dist.all_reduce(torch.ones(1 << 20 if is_odd else 1, device=device))  # has another size
    if case == "roots":
        dist.broadcast(torch.ones(8 if is_odd else 4, device=device), src=0 if is_odd else size - 1)
    if case in ("orders", "spin-orders"):
        for group in reversed(groups) if is_odd else groups:
            if case == "orders":
                dist.all_reduce(one, group=group)  # enters a group
            else:
                spin_until(dist.all_reduce(one, group=group, async_op=True))
    if case == "overlap":
        works = []
        for group in reversed(groups) if is_odd else groups:
            works.append(dist.all_reduce(one, group=group, async_op=True))
            compute(600)
        for work in works:
            work.wait()
    if case == "receives":
        dist.recv(one, src=(rank + 1) % size)  # receives first
    if case == "tags" and rank == 0:
        dist.send(one, dst=size - 1, tag=7)
    if case == "tags" and is_odd:
        dist.recv(one, src=0, group=groups[0], tag=8)
    if not is_odd:
        return
    if case == "lock":
        lock = threading.Lock()
        lock.acquire()
        threading.Thread(target=hold, args=(lock,), name="holder").start()
        lock.acquire()  # wants the lock
    if case == "late":
        await_end()  # is late
    if case == "slow":
        compute(0.1)
    if case == "evaluation":
        compute(600)
    if case == "checkpoint":
        while not os.path.exists(case):
            torch.save(model.state_dict(), "/tmp/checkpoint.pt")
            time.sleep(0.2)
    if case == "raise":
        raise ValueError("shard 7 is corrupt")
    if case == "quit":
        sys.exit(0)
    if case == "vanish":
        # The child keeps the sockets open, so the others do not notice.
        if os.fork() == 0:
            await_end()
        os._exit(0)


if torch.__version__ < (2, 11):
    os.environ.setdefault("TORCH_FR_BUFFER_SIZE", "2000")
if sys.argv[1] == "absent":
    case = "absent"
    print("ready absent", flush=True)
    if is_odd:
        await_end()
dist.init_process_group(backend, rank=rank, world_size=size, timeout=timeout)
torch.set_num_threads(1)
groups = [dist.new_group(timeout=timeout), dist.new_group(timeout=timeout)]
for group in groups:
    dist.barrier(group=group)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4).to(device))
for case in sys.argv[1:]:
    workers = int(os.environ.get("WORKERS", "2" if case.startswith(("loader", "worker")) else "0"))
    context = "fork" if workers > 0 else None
    batches = torch.utils.data.DataLoader(Shards(), num_workers=workers, multiprocessing_context=context)
    for step, batch in enumerate(batches):  # loads a batch
        model(batch.to(device)).sum().backward()  # reduces the gradients
        if step == 3:
            sys.stdout.write(f"ready {case}\n")
            sys.stdout.flush()
        if step == 3 or (step > 3 and case == "slow"):
            misbehave()
        if sync_metrics() and step > 3:
            break
# One of gloo's threads may still be freeing a tensor. If Python is shutting down by then, the rank aborts.
os._exit(0)
