"""The second stage: trains the refiner on damaged labels."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from .augment import relight, smooth_noise, uniform
from .cases import Case, fit, one_hot, padded_size
from .damage import damage
from .networks import Refiner, Segmenter
from .optimise import minimise
from .segment import dice, overlap_loss

BATCH = 4
SCORE_WEIGHT = 3.0
DOUBT = 1.5


@dataclass
class Batch:
    """Scans with the segmenter's logits, and one-hot candidates and truths."""

    scan: Tensor
    logits: Tensor
    mask: Tensor
    truth: Tensor


class Examples:
    """Draws damaged labels. The segmenter runs once for each case, which makes a draw cheap."""

    def __init__(self, segmenter: Segmenter, cases: list[Case], classes: int, size: list[int], vary: bool) -> None:
        self.classes, self.size, self.vary = classes, size, vary
        self.volumes: list[tuple[Tensor, Tensor]] = []
        for case in cases:
            whole = padded_size(case.scan)
            scans = torch.stack([fit(scan, whole)[None] for scan in (case.scan, relight(case.scan))])
            with torch.no_grad():
                logits = segmenter(scans).contiguous()
            # Relative to the background, and offset so that padding with zeros means background.
            channels = torch.cat([scans, logits[:, 1:] - logits[:, :1] + 12], 1)
            self.volumes += [(variant, fit(case.label, whole)) for variant in channels[: 1 + vary]]

    def one(self) -> tuple[Tensor, ...]:
        channels, label = random.choice(self.volumes)
        place = (uniform(0.25, 0.75), uniform(0.25, 0.75), uniform(0.25, 0.75))
        channels, label = fit(channels, self.size, place), fit(label, self.size, place)
        logits = F.pad(channels[1:] - 12, (0, 0, 0, 0, 0, 0, 1, 0))
        parts = [channels[:1], logits, one_hot(damage(label), self.classes), one_hot(label, self.classes)]
        if not self.vary:
            return tuple(parts)
        # The segmenter knows its training cases too well, and the refiner must not come to rely on that.
        logits[0] += uniform(0, DOUBT) * smooth_noise(1, random.choice([3, 6, 10]), self.size)[0]
        axes = [axis for axis in (1, 2, 3) if random.random() < 0.5]
        return tuple(part.flip(axes) for part in parts)

    def batch(self) -> Batch:
        return Batch(*(torch.stack(parts) for parts in zip(*(self.one() for _ in range(BATCH)), strict=True)))


def scores(a: Tensor, b: Tensor) -> Tensor:
    """Returns the Dice of two one-hot batches: of all foreground first, then of each class."""
    return torch.cat([dice(1 - a[:, :1], 1 - b[:, :1]), dice(a[:, 1:], b[:, 1:])], 1)


def hardened(logits: Tensor) -> Tensor:
    """Returns the one-hot argmax, with the gradient of the softmax."""
    soft = F.softmax(logits, 1)
    return (logits == logits.amax(1, keepdim=True)).float() + soft - soft.detach()


def reconstruction_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Asks for a reconstruction that is true, and that gives the candidate its true Dice."""
    error = (scores(hardened(logits), batch.mask) - scores(batch.truth, batch.mask)).abs()
    return overlap_loss(logits, batch.truth) + SCORE_WEIGHT * (error[:, 0].mean() + error[:, 1:].mean() / 3)


def spearman(a: Tensor, b: Tensor) -> float:
    """Returns the rank correlation. Tied values share their mean rank."""
    ranks = [(x[:, None] - x).sign().sum(1) for x in (a, b)]
    return float(torch.corrcoef(torch.stack(ranks))[0, 1])


def report(batches: list[Batch], reconstructions: list[Tensor]) -> str:
    """Says how well the reconstructions' scores track the true ones."""
    true = torch.cat([scores(b.truth, b.mask)[:, 0] for b in batches])
    found = torch.cat([scores(hardened(r), b.mask)[:, 0] for r, b in zip(reconstructions, batches, strict=True)])
    good = true > 0.7
    return (
        f"Spearman {spearman(found, true):.3f}, above 0.7 {spearman(found[good], true[good]):.3f}, "
        f"mean error {(found - true).abs().mean():.4f}"
    )


def train(network: Refiner, examples: Examples, validation: list[Batch], steps: int) -> None:
    def loss(_done: float) -> Tensor:
        b = examples.batch()
        return reconstruction_loss(network(b.scan, b.logits, b.mask), b)

    def validate() -> str:
        return report(validation, [network(b.scan, b.logits, b.mask) for b in validation])

    minimise(network.to(memory_format=torch.channels_last_3d), loss, steps, 0.01, validate)
