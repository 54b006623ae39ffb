"""A training loop for short runs on a CPU."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
WARM_UP_STEPS = 30
REPORTS = 8


def orthogonalise(update: Tensor) -> Tensor:
    """Brings a weight update's singular values near 1, by Newton-Schulz iteration."""
    x = update.reshape(len(update), -1)
    tall = x.shape[0] > x.shape[1]
    x = (x.T if tall else x) / (x.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.T if tall else x).reshape(update.shape)


def minimise(
    network: nn.Module, loss: Callable[[float], Tensor], steps: int, rate: float, validate: Callable[[], str]
) -> None:
    """Trains a network. `loss` draws a batch, given the share of the run that is done.

    Hidden convolutions follow orthogonalised momentum (Muon), which needs far fewer steps
    than Adam. The other parameters follow Adam, at a fifth of the rate.
    """
    momenta = {p: torch.zeros_like(p) for p in network.parameters() if p.dim() == 5 and min(p.shape[:2]) >= 16}
    adam = torch.optim.Adam([p for p in network.parameters() if p not in momenta], betas=(0.9, 0.99))
    started, total, count = time.process_time(), 0.0, 0
    for step in range(1, steps + 1):
        now = rate * min(step / WARM_UP_STEPS, 1, 0.02 + (1 - step / steps) / 0.7)
        network.zero_grad()
        value = loss(step / steps)
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        adam.param_groups[0]["lr"] = now / 5
        adam.step()
        with torch.no_grad():
            for weight, momentum in momenta.items():
                momentum.lerp_(weight.grad, 1 - MOMENTUM)
                weight.mul_(1 - 0.05 * now).sub_(orthogonalise(weight.grad.lerp(momentum, MOMENTUM)), alpha=now)
            total, count = total + value.item(), count + 1
            if step * REPORTS % steps < REPORTS:
                spent = time.process_time() - started
                print(f"  step {step}/{steps}, {spent:.0f} CPU s, loss {total / count:.4f}: {validate()}", flush=True)
                total, count = 0.0, 0
