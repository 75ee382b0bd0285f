"""PyTorch in eager mode, with the fused optimisers, which beat foreach on every workload."""

from functools import partial

import torch
import torch._dynamo  # the optimisers import it on first use, which would cost every fork a second
import torch.nn.functional as F

from case import LEAK, MOMENTUM, Array, Case, Problem
from trial import Trial

ACTIVATION = {
    "sigmoid": torch.sigmoid_,
    "tanh": torch.tanh_,
    "relu": torch.relu_,
    "leaky": partial(F.leaky_relu_, negative_slope=LEAK),
    "selu": torch.selu_,
    "silu": F.silu,  # its gradient needs the input, so in place would only add a copy
}


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    torch.manual_seed(1)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    x, y = torch.from_numpy(problem.x), torch.from_numpy(problem.y)
    y, loss = (y.argmax(1), F.cross_entropy) if case.loss == "ce" else (y, F.mse_loss)
    act = ACTIVATION[case.act]
    layers = [[torch.tensor(p, requires_grad=True) for p in layer] for layer in problem.layers]
    parameters = [p for layer in layers for p in layer]
    options = {"lr": case.rate, "fused": True}
    if case.opt == "momentum":
        options["momentum"] = MOMENTUM
    optimiser = (torch.optim.Adam if case.opt == "adam" else torch.optim.SGD)(parameters, **options)

    def forward(a: torch.Tensor) -> torch.Tensor:
        for w, b in layers[:-1]:
            a = act(torch.addmm(b, a, w))
        return torch.addmm(layers[-1][1], a, layers[-1][0])

    def update(inputs: torch.Tensor, targets: torch.Tensor) -> None:
        for p in parameters:
            p.grad = None
        loss(forward(inputs), targets).backward()
        optimiser.step()

    def epoch() -> int:
        if case.batch_rows == case.rows:
            update(x, y)
        else:
            for rows in torch.randperm(case.rows).split(case.batch_rows):
                update(x.index_select(0, rows), y.index_select(0, rows))
        return 1

    def outputs() -> Array:
        z = forward(x).detach()
        return (z.softmax(1) if case.loss == "ce" else z).numpy()

    return [Trial(torch.__version__, epoch, outputs)]
