"""The third stage: trains the denoiser."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .networks import Denoiser, Refiner, signal_share, spatial
from .optimise import minimise
from .refine import BATCH, Batch, Examples, reconstruction_loss, report

STEPS = 5
FROM_TRUTH = 0.25
FROM_NOISE = 0.1


def sample(network: Denoiser, context: Tensor, steps: int) -> Tensor:
    """Runs DDIM from pure noise as the engine does, and returns the last logits."""
    share, stride = signal_share(), 1000 // steps
    latent = torch.randn_like(context)
    for t in range((steps - 1) * stride, -1, -stride):
        logits = network(latent, torch.full((len(latent),), t), context)
        clean = 2 * F.softmax(logits, 1) - 1
        noise = (latent - share[t].sqrt() * clean) / (1 - share[t]).sqrt()
        if t > 0:
            latent = share[t - stride].sqrt() * clean + (1 - share[t - stride]).sqrt() * noise
    return logits


def train(network: Denoiser, refiner: Refiner, examples: Examples, validation: list[Batch], steps: int) -> None:
    """Trains on latents like those of sampling.

    Sampling never sees the truth: its latents are made from earlier estimates, and
    with one step from noise alone. A denoiser that only ever saw the noisy truth
    would trust them too far, and fray the outline.
    """

    def condition(b: Batch) -> Tensor:
        with torch.no_grad():
            return F.log_softmax(refiner(b.scan, b.logits, b.mask), 1)

    def loss(_done: float) -> Tensor:
        b = examples.batch()
        context, origin = condition(b), spatial(torch.rand(BATCH, 1))
        timestep = (torch.rand(BATCH) ** 2 * 1000).long()
        signal, noise = spatial(network.levels(timestep)).chunk(2, 1)
        clean = 2 * torch.where(origin < FROM_TRUTH, b.truth, context.exp()) - 1
        latent = torch.randn_like(clean)
        latent = torch.where(origin > 1 - FROM_NOISE, latent, signal * clean + noise * latent)
        return reconstruction_loss(network(latent, timestep, context).contiguous(), b)

    contexts = [condition(b) for b in validation]

    def validate() -> str:
        return report(validation, [sample(network, context, STEPS) for context in contexts])

    minimise(network.to(memory_format=torch.channels_last_3d), loss, steps, 0.01, validate)
