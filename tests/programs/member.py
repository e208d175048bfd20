"""Usage: member.py hang | RANK. As member.c, under torchrun, with two DataLoader workers for each rank."""
import os
import signal
import socket
import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
batches = iter(torch.utils.data.DataLoader(torch.zeros(100), num_workers=2))
next(batches)
sys.stdout.write(f"member {rank} {socket.gethostname()} {os.getpid()} ready\n")
sys.stdout.flush()
dist.barrier()

if sys.argv[1] == str(rank):
    os.abort()
if rank == 2:
    signal.pause()
dist.barrier()
