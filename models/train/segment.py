"""The first stage: trains the segmenter."""

import random

import torch
from torch import Tensor
from torch.nn import functional as F

from .augment import relight, warp
from .cases import MULTIPLE, Case, fit, one_hot, padded_size
from .networks import Segmenter
from .optimise import minimise

BATCH = 2
CROPS_UNTIL = 0.85  # Crops cost half as much as the padded volumes that the engine will send.


def dice(a: Tensor, b: Tensor) -> Tensor:
    """Returns the soft Dice over the last three axes."""
    axes = (-3, -2, -1)
    return (2 * (a * b).sum(axes) + 1) / (a.sum(axes) + b.sum(axes) + 1)


def overlap_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Returns cross-entropy plus the Dice loss of the foreground classes."""
    log = F.log_softmax(logits, 1)
    return 1 - dice(log[:, 1:].exp(), truth[:, 1:]).mean() - 2 * (log * truth).sum(1).mean()


def crop_size(cases: list[Case]) -> list[int]:
    """Returns the median size, rounded down to what the networks accept."""
    median = torch.tensor([case.scan.shape for case in cases]).median(0).values
    return [max(int(n) // MULTIPLE, 1) * MULTIPLE for n in median]


def draw(case: Case, classes: int, size: list[int], mirror: bool) -> Tensor:
    """Returns an augmented scan and its foreground classes, as the channels of one tensor."""
    channels = torch.cat([relight(case.scan)[None], one_hot(case.label, classes)[1:]])
    if mirror and random.random() < 0.5:
        channels = channels.flip(-1)
    if random.random() < 0.6:
        channels = warp(channels, linear=0.07, elastic=0.7)
    return fit(channels, size, (random.random(), random.random(), random.random()))


def train(
    network: Segmenter, cases: list[Case], validation: list[Case], classes: int, steps: int, mirror: bool
) -> None:
    crop = crop_size(cases)

    def loss(done: float) -> Tensor:
        chosen = random.choices(cases, k=BATCH)
        size = crop if done < CROPS_UNTIL else padded_size(*(case.scan for case in chosen))
        batch = torch.stack([draw(case, classes, size, mirror) for case in chosen])
        truth = torch.cat([1 - batch[:, 1:].sum(1, keepdim=True), batch[:, 1:]], 1)
        scans = batch[:, :1].contiguous(memory_format=torch.channels_last_3d)
        return overlap_loss(network(scans).contiguous(), truth)

    def validate() -> str:
        scores = []
        for case in validation:
            size = padded_size(case.scan)
            found = network(fit(case.scan, size)[None, None])[0].argmax(0)
            scores.append(dice(found > 0, fit(case.label, size) > 0))
        return f"foreground Dice {torch.stack(scores).mean():.4f}"

    minimise(network.to(memory_format=torch.channels_last_3d), loss, steps, 0.012, validate)
