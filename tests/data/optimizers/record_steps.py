"""Records 20 steps of each optimizer in recorded.json, beside this file.

Usage: record_steps.py torch|fbgemm|paddle, once with each library installed. Each run adds its own results.
The committed numbers come from PyTorch 2.16, FBGEMM 1.9 and Paddle 3.3.1.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

STEPS, HEIGHT, WIDTH, BATCH = 20, 8, 4, 4

random = np.random.RandomState(0)
table = random.randn(HEIGHT, WIDTH).round(3).astype("float32")
# The last row is never looked up.
ids = random.randint(HEIGHT - 1, size=(STEPS, BATCH))
targets = random.randn(STEPS, BATCH, WIDTH).round(3).astype("float32")

Results = Iterator[tuple[str, Any]]


def torch_results() -> Results:
    import torch
    from torch import optim

    makers: dict[str, Callable[[list], Any]] = {
        "sgd": lambda p: optim.SGD(p, 0.1),
        "cosine": lambda p: optim.SGD(p, 0.1),
        "momentum": lambda p: optim.SGD(p, 0.02, momentum=0.9),
        "nesterov": lambda p: optim.SGD(p, 0.02, momentum=0.9, nesterov=True),
        "adagrad": lambda p: optim.Adagrad(p, 0.1),
        "clipped": lambda p: optim.Adagrad(p, 0.1),
        "adagrad_l2": lambda p: optim.Adagrad(p, 0.1, weight_decay=0.1),
        "rmsprop": lambda p: optim.RMSprop(p, 0.01),
        "rmsprop_centered": lambda p: optim.RMSprop(p, 0.01, centered=True, momentum=0.5),
        "adam": lambda p: optim.Adam(p, 0.05),
        "lazy_adam": lambda p: optim.SparseAdam(p, 0.05),
        "adamw": lambda p: optim.AdamW(p, 0.05, weight_decay=0.1),
    }
    for name, make in makers.items():
        weights = torch.tensor(table, requires_grad=True)
        optimizer = make([weights])
        cosine = optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS) if name == "cosine" else None
        for rows, target in zip(ids, targets, strict=True):
            optimizer.zero_grad()
            found = torch.nn.functional.embedding(torch.tensor(rows), weights, sparse=name == "lazy_adam")
            ((found - torch.tensor(target)).square().sum() / 2).backward()
            if name == "clipped":
                torch.nn.utils.clip_grad_norm_([weights], 3.0)
            optimizer.step()
            if cosine:
                cosine.step()
        yield name, weights.detach().numpy()


def fbgemm_results() -> Results:
    import torch
    from fbgemm_gpu import split_table_batched_embeddings_ops_training as tbe

    spec = (HEIGHT, WIDTH, tbe.EmbeddingLocation.HOST, tbe.ComputeDevice.CPU)
    fused = tbe.SplitTableBatchedEmbeddingBagsCodegen(
        [spec], optimizer=tbe.OptimType.EXACT_ROWWISE_ADAGRAD, learning_rate=0.1, eps=1e-10, device="cpu"
    )
    fused.split_embedding_weights()[0].copy_(torch.tensor(table))
    for rows, target in zip(ids, targets, strict=True):
        ((fused(torch.tensor(rows), torch.arange(BATCH + 1)) - torch.tensor(target)).square().sum() / 2).backward()
    yield "row_wise", fused.split_embedding_weights()[0].numpy()


def paddle_results() -> Results:
    import paddle

    layer = paddle.nn.Embedding(HEIGHT, WIDTH, sparse=True)
    weight, rate = layer.weight, paddle.to_tensor([0.5])
    weight.set_value(table)
    state = (weight, paddle.zeros(table.shape), paddle.zeros(table.shape))
    for rows, target in zip(ids, targets, strict=True):
        weight.clear_gradient(False)
        ((layer(paddle.to_tensor(rows)) - paddle.to_tensor(target)).square().sum() / 2).backward()
        # Paddle 3 keeps the FTRL operator, without an optimizer class around it.
        with paddle.no_grad():
            paddle._legacy_C_ops.ftrl(*state, weight.grad, rate, *state, "l1", 0.3, "l2", 0.1, "lr_power", -0.5)
    yield "ftrl", weight.numpy()


def flat(numbers: Any) -> list[float]:
    return [float(str(number)) for number in numbers.flatten()]


def main() -> None:
    path = Path(__file__).with_name("recorded.json")
    results = json.loads(path.read_text())["results"] if path.exists() else {}
    sources = {"torch": torch_results, "fbgemm": fbgemm_results, "paddle": paddle_results}
    results |= {name: flat(weights) for name, weights in sources[sys.argv[1]]()}
    problem = {"table": flat(table), "ids": ids.tolist(), "targets": [flat(target) for target in targets]}
    path.write_text(json.dumps(problem | {"results": results}, sort_keys=True) + "\n")


main()
