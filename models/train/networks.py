"""The three networks of a volume model. Most of their work is at half resolution or less."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Residual(nn.Module):
    """Adds one convolution's rectified output to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + F.relu(self.conv(x))


class Level(nn.Module):
    """One level of a U-Net, with all the levels below it."""

    def __init__(self, outer: int, widths: list[int], depths: list[int]) -> None:
        super().__init__()
        width, depth = widths[0], depths[0]
        below = [Level(width, widths[1:], depths[1:])] if widths[1:] else []
        self.path = nn.Sequential(
            nn.Conv3d(outer, width, 2, stride=2),
            *(Residual(width) for _ in range(depth)),
            *below,
            *(Residual(width) for _ in range(depth)),
            nn.ConvTranspose3d(width, outer, 2, stride=2),
        )
        nn.init.kaiming_normal_(self.path[0].weight, nonlinearity="linear")

    def forward(self, x: Tensor) -> Tensor:
        return x + self.path(x)


class Segmenter(nn.Module):
    """Gives class logits from the scan alone, so that no damage can mislead it."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            nn.Conv3d(1, 8, 3, padding=1),
            nn.ReLU(),
            Level(8, [32, 48, 64], [2, 2, 1]),
            nn.ReLU(),
            nn.Conv3d(8, classes, 3, padding=1),
        )
        nn.init.constant_(self.path[-1].bias[1:], -3)  # Most voxels are background.

    def forward(self, scan: Tensor) -> Tensor:
        return self.path(scan)


def total(x: Tensor) -> Tensor:
    """Sums [B, C, D, H, W] to [B, C]."""
    return x.sum((2, 3, 4))


def spatial(x: Tensor) -> Tensor:
    """Lets [B, C] broadcast over volumes."""
    return x[:, :, None, None, None]


def agreement(belief: Tensor, candidate: Tensor) -> Tensor:
    """Returns figures, each of about unit scale, that compare two foregrounds as wholes.

    They tell a mask that is off by one voxel from a true one, which no local view can.
    """
    mass, size = total(belief) + 1, total(candidate) + 1
    both = total(belief * candidate)
    sure = belief * belief
    figures = [
        10 * (2 * both / (mass + size) - 0.85).clamp(min=-0.4),
        5 * torch.log(size / mass).clamp(-1, 1),
        20 * (total(sure) / mass - 0.9),
        5 * torch.sqrt(total(candidate * F.relu(1 - 10 * belief)) / size + 1e-6),
        5 * torch.sqrt(total((1 - candidate) * F.relu(10 * belief - 9)) / mass + 1e-6),
    ]
    for axis in (2, 3, 4):
        before, after = ((slice(None),) * axis + (part,) for part in (slice(None, -1), slice(1, None)))
        ahead, behind = total(belief[after] * candidate[before]), total(belief[before] * candidate[after])
        faces = size - total(candidate[after] * candidate[before])
        figures += [
            20 * (ahead - behind).abs() / mass,
            40 * (2 * both - ahead - behind) / mass - 2,
            20 * (faces / size).clamp(max=0.4) - 3,
        ]
    return torch.cat(figures, 1)


AGREEMENT_FIGURES = 14


class Refiner(nn.Module):
    """Corrects the segmenter's logits with the candidate mask, wherever that is plausible.

    Two good outlines of one organ agree only to a Dice of about 0.9. A true mask
    can score more only if the reconstruction keeps it, so this network learns
    how far to trust the candidate, voxel by voxel.
    """

    def __init__(self, classes: int, width: int = 24, hidden: int = 64) -> None:
        super().__init__()
        self.compare = nn.Sequential(nn.Conv3d(2 * classes + 1, width, 2, stride=2), Residual(width), Residual(width))
        self.judge = nn.Sequential(
            nn.Linear(width + AGREEMENT_FIGURES, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        )
        self.advise = nn.Linear(hidden, width)
        self.trust = nn.Linear(hidden, 3)
        self.correct = nn.Sequential(
            Level(width, [32, 48], [1, 1]), Residual(width), nn.ConvTranspose3d(width, classes + 3, 2, stride=2)
        )
        nn.init.kaiming_normal_(self.compare[0].weight, nonlinearity="linear")
        nn.init.zeros_(self.correct[-1].weight)

    def forward(self, scan: Tensor, logits: Tensor, mask: Tensor) -> Tensor:
        logits = F.log_softmax(logits, 1).clamp(min=-12)
        chances = logits.exp()
        belief, candidate = 1 - chances[:, :1], 1 - mask[:, :1]
        inputs = [scan / 2, logits[:, :1] / 6, 2 * (candidate - belief), chances[:, 1:], mask[:, 1:]]
        features = self.compare(torch.cat(inputs, 1))

        region = F.avg_pool3d(torch.maximum(belief, candidate), 2)
        pooled = total(features * region) / (total(region) + 1)
        verdict = self.judge(torch.cat([pooled, agreement(belief, candidate)], 1))

        out = self.correct(features + spatial(self.advise(verdict))).contiguous()
        gates = out[:, :3] + spatial(self.trust(verdict))
        # The outline has its own gate, since swapped classes leave it true.
        outline = torch.cat([mask[:, :1], candidate.expand_as(mask[:, 1:])], 1)
        kept = 4 * (gates[:, :1] * outline + gates[:, 1:2] * mask)
        return 2 * torch.sigmoid(gates[:, 2:]) * logits + kept + 2 * out[:, 3:]


def signal_share() -> Tensor:
    """Returns the cumulative alphas of the engine's DDIM schedule."""
    return torch.cumprod(1 - torch.linspace(0.0015**0.5, 0.0195**0.5, 1000) ** 2, 0)


class Denoiser(nn.Module):
    """Estimates the true mask's logits from a noisy latent and the refiner's logits.

    A mask's latent is its one-hot encoding, scaled to -1 and 1.
    """

    def __init__(self, classes: int, width: int = 16) -> None:
        super().__init__()
        self.register_buffer("share", signal_share(), persistent=False)
        self.time = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2 * width))
        self.enter = nn.Conv3d(2 * classes, width, 2, stride=2)
        self.leave = nn.Sequential(Residual(width), nn.ConvTranspose3d(width, classes, 2, stride=2))
        nn.init.zeros_(self.leave[-1].weight)

    def levels(self, timestep: Tensor) -> Tensor:
        """Returns the amplitudes of signal and noise, as [B, 2]."""
        share = self.share[timestep]
        return torch.stack([share, 1 - share], 1).sqrt()

    def forward(self, latent: Tensor, timestep: Tensor, context: Tensor) -> Tensor:
        scale, offset = spatial(self.time(self.levels(timestep))).chunk(2, 1)
        features = self.enter(torch.cat([latent, torch.tanh(context / 4)], 1))
        return context + self.leave(features * (1 + scale) + offset)


class Condition(nn.Module):
    """The graph that runs once: the segmenter and the refiner."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.segmenter, self.refiner = Segmenter(classes), Refiner(classes)

    def forward(self, scan: Tensor, mask: Tensor) -> Tensor:
        return F.log_softmax(self.refiner(scan, self.segmenter(scan), mask), 1)


class Denoise(nn.Module):
    """The graph that runs at each step. It turns the denoiser's estimate into the noise that DDIM expects."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.denoiser = Denoiser(classes)

    def forward(self, latent: Tensor, timestep: Tensor, context: Tensor) -> Tensor:
        signal, noise = spatial(self.denoiser.levels(timestep)).chunk(2, 1)
        clean = 2 * F.softmax(self.denoiser(latent, timestep, context), 1) - 1
        return (latent - signal * clean) / noise


class Decode(nn.Module):
    """The last graph: from a latent to class probabilities."""

    def forward(self, latent: Tensor) -> Tensor:
        return (latent + 1) / 2
