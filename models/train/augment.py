"""Random changes to a scan that leave its label true."""

import torch
from torch import Tensor
from torch.nn import functional as F


def uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))


def smooth_noise(channels: int, cells: int, size: list[int]) -> Tensor:
    """Returns [channels, *size] Gaussian noise that varies over about `cells` cells an axis."""
    coarse = torch.randn(1, channels, cells, cells, cells)
    return F.interpolate(coarse, size, mode="trilinear", align_corners=True)[0]


def warp(channels: Tensor, linear: float, elastic: float, cells: int = 4, mode: str = "bilinear") -> Tensor:
    """Deforms [C, D, H, W] about its centre.

    `linear` is the deviation of each entry of the affine matrix, and `elastic` that of a smooth field, in voxels.
    """
    size = list(channels.shape[1:])
    half = torch.tensor(size[::-1]) / 2
    matrix = (torch.eye(3) + linear * torch.randn(3, 3)) * half[None] / half[:, None]
    grid = F.affine_grid(F.pad(matrix, (0, 1))[None], [1, 1, *size], align_corners=False)
    if elastic:
        grid = grid + smooth_noise(3, cells, size).permute(1, 2, 3, 0) * (elastic / half)
    return F.grid_sample(channels[None], grid, mode=mode, align_corners=False)[0]


def relight(scan: Tensor) -> Tensor:
    """Changes contrast and brightness, and adds a bias field and noise."""
    scan = scan + uniform(-0.1, 0.1) * (scan * scan - 1)
    bias = uniform(0, 0.25) * smooth_noise(1, 3, list(scan.shape))[0]
    return scan * uniform(0.8, 1.25) + uniform(-0.2, 0.2) + bias + uniform(0, 0.4) ** 2 * torch.randn_like(scan)
