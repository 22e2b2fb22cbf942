"""Write PyTorch's weights after 50 steps of each optimizer: python pytorch.py > pytorch.json"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn, optim

ROWS, BATCH, EPOCHS = 40, 8, 10
torch.manual_seed(0)
x = torch.randn(ROWS, 4).round(decimals=2)
amount = (x[:, 0] * x[:, 1] + x[:, 2]).round(decimals=2)
kind = x[:, 1:].argmax(dim=1)
net = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 5), nn.ReLU(), nn.Linear(5, 4))
weights = [p for p in net.parameters() if p.dim() == 2]
biases = [p for p in net.parameters() if p.dim() == 1]
start = nn.utils.parameters_to_vector(net.parameters()).detach()

Maker = Callable[..., optim.Optimizer]
Scheduler = Callable[[optim.Optimizer], optim.lr_scheduler.LRScheduler]


def to_list(values: torch.Tensor) -> list[float]:
    return [float(f"{v:.9g}") for v in values.flatten().tolist()]


def run(config: dict[str, Any], make: Maker, schedule: Scheduler | None = None) -> dict[str, Any]:
    """Train from the common start. The first output is a number, the other three a class."""
    nn.utils.vector_to_parameters(start.clone(), net.parameters())
    decay = config.get("weight_decay", config.get("l2", 0))
    optimizer = make([{"params": weights, "weight_decay": decay}, {"params": biases, "weight_decay": 0}])
    scheduler = schedule(optimizer) if schedule else None
    for _ in range(EPOCHS):
        for rows in torch.arange(ROWS).split(BATCH):
            optimizer.zero_grad()
            out = net(x[rows])
            loss = nn.functional.mse_loss(out[:, 0], amount[rows]) + nn.functional.cross_entropy(out[:, 1:], kind[rows])
            (loss + config.get("l1", 0) * sum(w.abs().sum() for w in weights)).backward()
            if "clip" in config:
                nn.utils.clip_grad_norm_(net.parameters(), config["clip"])
            optimizer.step()
            if scheduler:
                scheduler.step()
    config |= {"batch": BATCH, "epochs": EPOCHS, "in_order": True, "precision": "f32"}
    return {"config": config, "params": to_list(nn.utils.parameters_to_vector(net.parameters()))}


sgd, adam = partial(optim.SGD, lr=0.05), partial(optim.Adam, lr=0.01)
runs = {
    "sgd": run({"optimizer": "sgd", "rate": 0.05}, sgd),
    "momentum": run({"optimizer": "momentum"}, partial(optim.SGD, lr=0.01, momentum=0.9)),
    "nesterov": run({"optimizer": "nesterov", "rate": 0.05, "momentum": 0.8}, partial(sgd, momentum=0.8, nesterov=True)),
    "rmsprop": run({"optimizer": "rmsprop"}, partial(optim.RMSprop, lr=0.001)),
    "rmsprop with momentum": run({"optimizer": "rmsprop", "momentum": 0.5}, partial(optim.RMSprop, lr=0.001, momentum=0.5)),
    "adam": run({"optimizer": "adam"}, optim.Adam),
    "adam with l2": run({"optimizer": "adam", "rate": 0.01, "l2": 0.01}, adam),
    "adamw": run(
        {"optimizer": "adamw", "rate": 0.01, "beta2": 0.95, "weight_decay": 0.1},
        partial(optim.AdamW, lr=0.01, betas=(0.9, 0.95)),
    ),
    "l1": run({"optimizer": "sgd", "rate": 0.05, "l1": 0.003}, sgd),
    "clip": run({"optimizer": "sgd", "rate": 0.05, "clip": 0.7}, sgd),
    "cosine": run({"rate": 0.01, "schedule": "cosine"}, adam, partial(optim.lr_scheduler.CosineAnnealingLR, T_max=50)),
    "step": run(
        {"rate": 0.01, "schedule": "step", "step_every": 3, "step_factor": 0.5},
        adam,
        partial(optim.lr_scheduler.StepLR, step_size=15, gamma=0.5),
    ),
}
targets = torch.stack([amount, kind.float()], dim=1)
print(
    json.dumps(
        {
            "pytorch": torch.__version__,
            "numbers": to_list(x),
            "targets": to_list(targets),
            "start": to_list(start),
            "runs": runs,
        }
    )
)
