"""A script for torchrun on two nodes. It takes a number, and the name of what happens to it.

Node 0 has that number as its gradient and node 1 twice as much, so their mean shows that both took part.
"""

DDP = """
import os, pathlib, signal, sys
import torch
import torch.distributed as dist

x, fate = float(sys.argv[1]), sys.argv[2]
dist.init_process_group("gloo")
rank = dist.get_rank()
layer = torch.nn.Linear(1, 1)
model = torch.nn.parallel.DistributedDataParallel(layer)
if fate == "crashes" and rank == 1:
    raise ValueError("a broken shard")

began = pathlib.Path(os.environ["EVOSEARCH_OUTPUT"], "began")
if fate == "hangs-once" and not began.exists():
    dist.barrier()
    if rank == 1:
        began.touch()
        signal.pause()

model(torch.tensor([x * (rank + 1)])).backward()
score = layer.weight.grad.item() if rank == 0 else -1
if fate == "reports":
    from evosearch_trainer import report
    report(score=score)
else:
    print("score:", score)
dist.destroy_process_group()
"""
