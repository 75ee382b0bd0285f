"""Write the weights that PyTorch reaches in float64 on a set of small cases.

From the repository's root: python testdata/torch_steps.py > testdata/torch_steps.json
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn, optim

ROWS, BATCH, EPOCHS = 11, 4, 5  # the last batch is short

torch.set_default_dtype(torch.float64)
torch.manual_seed(1)
X = torch.randn(ROWS, 3).round(decimals=2)
LABELS = torch.arange(ROWS) % 3
Y = torch.eye(3)[LABELS]


@dataclass
class Case:
    """A 3-4-3 network, and how it is trained."""

    optimizer: Callable[..., optim.Optimizer] = partial(optim.SGD, lr=0.1)
    hidden: Callable[[], nn.Module] = nn.Tanh
    loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.mse_loss
    batch: int = BATCH
    clip_value: float = 0
    clip_norm: float = 0
    schedule: Callable[[optim.Optimizer], optim.lr_scheduler.LRScheduler] | None = None


def on_labels(loss: nn.Module) -> Callable[[Tensor, Tensor], Tensor]:
    """Give the loss class indices in place of one-hot rows."""
    return lambda out, y: loss(out, y.argmax(1))


def weights(model: nn.Module) -> list[float]:
    """Flatten the parameters, each matrix as inputs by units."""
    return [v for p in model.parameters() for v in p.detach().t().flatten().tolist()]


def train(case: Case) -> dict[str, list[float]]:
    """Give the first weights, the last, and the last sums of the output layer."""
    model = nn.Sequential(nn.Linear(3, 4), case.hidden(), nn.Linear(4, 3))
    for p in model.parameters():
        p.data = p.data.round(decimals=2)
    first, optimizer = weights(model), case.optimizer(model.parameters())
    schedule = case.schedule(optimizer) if case.schedule else None
    for _ in range(EPOCHS):
        for x, y in zip(X.split(case.batch), Y.split(case.batch), strict=True):
            optimizer.zero_grad()
            case.loss(model(x), y).backward()
            if case.clip_value:
                nn.utils.clip_grad_value_(model.parameters(), case.clip_value)
            if case.clip_norm:
                # clip_grad_norm_ divides by the norm plus 1e-6; take that off again.
                norm = nn.utils.get_total_norm([p.grad for p in model.parameters()])
                nn.utils.clip_grads_with_norm_(model.parameters(), case.clip_norm, norm - 1e-6)
            optimizer.step()
        if schedule:
            schedule.step()
    return {"First": first, "Last": weights(model), "Sums": model.eval()(X[:2]).flatten().tolist()}


momentum = partial(optim.SGD, lr=0.1, momentum=0.9)
schedules = optim.lr_scheduler
CASES = {
    "SGD": Case(),
    "online": Case(hidden=nn.Sigmoid, batch=1),
    "full batch": Case(momentum, nn.SiLU, batch=ROWS),
    "Momentum": Case(momentum, nn.ReLU),
    "Nesterov": Case(partial(momentum, nesterov=True), nn.SELU),
    "dampening": Case(partial(momentum, dampening=0.6), nn.LeakyReLU),
    "Adam": Case(optim.Adam),
    "Adam's settings": Case(partial(optim.Adam, lr=0.05, betas=(0.8, 0.9), eps=1e-3)),
    "AdamW": Case(partial(optim.AdamW, lr=0.05, weight_decay=0.1)),
    "Rprop": Case(partial(optim.Rprop, lr=0.07, step_sizes=(1e-12, 0.1)), batch=ROWS),
    "weight decay": Case(partial(optim.Adam, lr=0.05, weight_decay=0.1)),
    "full batch decay": Case(partial(momentum, weight_decay=0.1), batch=ROWS),
    "BatchNorm": Case(momentum, lambda: nn.Sequential(nn.BatchNorm1d(4), nn.Tanh())),
    "BatchNorm's settings": Case(hidden=partial(nn.BatchNorm1d, 4, eps=0.01, momentum=0.3), batch=ROWS),
    "ClipValue": Case(clip_value=0.05),
    "ClipNorm": Case(clip_norm=0.5),
    "clipping and decay": Case(partial(momentum, weight_decay=0.1), clip_value=0.1, clip_norm=0.25),
    "MAE": Case(loss=nn.L1Loss()),
    "Huber": Case(loss=nn.HuberLoss(delta=0.5)),
    "CrossEntropy": Case(loss=on_labels(nn.CrossEntropyLoss())),
    "NegativeLogLikelihood": Case(loss=lambda out, y: nn.functional.nll_loss(out.log_softmax(1), y.argmax(1))),
    "binary": Case(loss=nn.BCEWithLogitsLoss()),
    "class weights": Case(loss=on_labels(nn.CrossEntropyLoss(torch.tensor([1, 5, 0.5])))),
    "smoothing": Case(loss=on_labels(nn.CrossEntropyLoss(label_smoothing=0.2))),
    "StepSchedule": Case(momentum, schedule=partial(schedules.StepLR, step_size=2, gamma=0.5)),
    "CosineSchedule": Case(optim.AdamW, batch=ROWS, schedule=partial(schedules.CosineAnnealingLR, T_max=EPOCHS)),
    "CyclicSchedule": Case(
        batch=ROWS,
        schedule=partial(schedules.CyclicLR, base_lr=0.02, max_lr=0.1, step_size_up=2, cycle_momentum=False),
    ),
}

if __name__ == "__main__":
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(train(case))}" for name, case in CASES.items())
    head = json.dumps({"PyTorch": torch.__version__, "X": X.flatten().tolist(), "Y": Y.flatten().tolist()})
    print(f'{head[:-1]}, "Cases": {{\n{lines}\n}}}}')
