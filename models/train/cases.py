"""Reads a Decathlon-style folder, splits it, and prepares volumes as the Go engine does."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

MULTIPLE = 8  # The networks halve each axis three times.
PERCENTILES = (0.5, 99.5)
SPACING_TOLERANCE = 0.05
TEST_SHARE = 0.18
VALIDATION_SHARE = 0.08

Triple = tuple[float, ...]


@dataclass
class Case:
    """One volume on the working grid. Tensor axes are superior, anterior, right."""

    name: str
    scan: Tensor
    label: Tensor


@dataclass
class Split:
    """Case names by use. Nothing in training or validation looks at `test`."""

    train: list[str]
    validation: list[str]
    test: list[str]


def find(folder: Path) -> dict[str, tuple[Path, Path]]:
    """Returns each case's scan and label file by the case's name."""
    for scans, labels in (("imagesTr", "labelsTr"), ("images", "labels")):
        pairs = {
            label.name.split(".nii")[0]: (folder / scans / label.name, label)
            for label in sorted((folder / labels).glob("[!.]*.nii*"))
        }
        for scan, label in pairs.values():
            if not scan.exists():
                raise SystemExit(f"{label} has no scan: {scan} is missing")
        if pairs:
            return pairs
    raise SystemExit(f"{folder} has no NIfTI files in labelsTr/ or labels/")


def number(name: str) -> int:
    """Returns the last number in a name. Without one, a name is nobody's neighbour."""
    found = re.findall(r"\d+", name)
    return int(found[-1]) if found else -2


def split(names: list[str], held_out: list[str], seed: int) -> Split:
    """Splits by runs of consecutive numbers, since neighbours may be one subject.

    The cases in held_out join the test part, and their neighbours are not used at all.
    A run longer than a tenth of the cases is cut.
    """
    near = {number(name) + step for name in held_out for step in (-1, 1)}
    runs: list[list[str]] = []
    for name in sorted(names, key=number):
        if name in held_out or number(name) in near:
            continue
        if runs and number(name) == number(runs[-1][-1]) + 1 and len(runs[-1]) < len(names) // 10:
            runs[-1].append(name)
        else:
            runs.append([name])
    random.Random(seed).shuffle(runs)
    parts = Split([], [], list(held_out))
    for run in runs:
        if len(parts.test) + len(run) <= max(TEST_SHARE * len(names), 1):
            parts.test += run
        elif len(parts.validation) + len(run) <= max(VALIDATION_SHARE * len(names), 1):
            parts.validation += run
        else:
            parts.train += run
    return Split(sorted(parts.train), sorted(parts.validation), sorted(parts.test))


def read(path: Path) -> tuple[Tensor, Triple]:
    """Returns a file's first volume, turned to RAS, and its spacing along the tensor's axes."""
    image = nib.as_closest_canonical(nib.load(path))
    data = image.get_fdata(dtype=np.float32)
    data = data.reshape(*data.shape[:3], -1)[..., 0]
    spacing = tuple(float(mm) for mm in image.header.get_zooms()[2::-1])
    return torch.from_numpy(np.ascontiguousarray(data.T)), spacing


def working_spacing(labels: list[Path], voxels: int) -> Triple:
    """Returns the median spacing, with its finest axes coarsened until a median volume has at most `voxels`."""
    grids = [(label.shape, spacing) for label, spacing in map(read, labels)]
    spacing = np.median([spacing for _, spacing in grids], axis=0)
    extent = np.median([np.multiply(shape, spacing) for shape, spacing in grids], axis=0)
    while np.prod(extent / spacing) > voxels:
        spacing = np.maximum(spacing, spacing.min() * 1.02)
    return tuple(round(float(mm), 3) for mm in spacing)


def resample(channels: Tensor, size: list[int]) -> Tensor:
    """Resizes [C, D, H, W]: by the mean over cells where an axis shrinks, else linearly."""
    shrunk = [min(old, new) for old, new in zip(channels.shape[1:], size, strict=True)]
    return F.interpolate(F.adaptive_avg_pool3d(channels[None], shrunk), size, mode="trilinear")[0]


def standardise(scan: Tensor) -> Tensor:
    """Clips a scan to PERCENTILES, and gives it mean 0 and variance 1."""
    low, high = np.percentile(scan.numpy(), PERCENTILES)
    scan = scan.clamp(float(low), float(high))
    return (scan - scan.mean()) / scan.std(correction=0).clamp(min=1e-30)


def one_hot(label: Tensor, classes: int) -> Tensor:
    """Turns [..., D, H, W] labels into [..., classes, D, H, W] floats."""
    return (label.unsqueeze(-4) == torch.arange(classes).view(-1, 1, 1, 1)).float()


def load(name: str, files: tuple[Path, Path], spacing: Triple, classes: int) -> Case:
    """Reads a case and brings it to the working grid."""
    (scan, own), (label, _) = read(files[0]), read(files[1])
    if scan.shape != label.shape:
        raise SystemExit(f"{name}: the scan is {tuple(scan.shape)} and the label {tuple(label.shape)}")
    if not scan.isfinite().all():
        raise SystemExit(f"{name}: the scan has values that are not finite")
    label = label.round()
    if label.min() < 0 or not 0 < label.max() < classes:
        raise SystemExit(f"{name}: labels run from {label.min():g} to {label.max():g}, want 0 to {classes - 1}")
    size = [
        n if abs(have / want - 1) <= SPACING_TOLERANCE else max(round(n * have / want), 1)
        for n, have, want in zip(scan.shape, own, spacing, strict=True)
    ]
    if size != list(scan.shape):
        scan, label = resample(scan[None], size)[0], resample(one_hot(label, classes), size).argmax(0)
    return Case(name, standardise(scan), label.byte())


def padded_size(*volumes: Tensor) -> list[int]:
    """Returns the smallest size that the networks accept and that holds each of the volumes."""
    return [-(-max(v.shape[axis] for v in volumes) // MULTIPLE) * MULTIPLE for axis in (-3, -2, -1)]


def fit(volume: Tensor, size: list[int], place: Triple = (0.5, 0.5, 0.5)) -> Tensor:
    """Pads with zeros or crops the last three axes. `place` is the share of the change made at the start."""
    sides: list[int] = []
    for have, want, share in zip(volume.shape[-3:], size, place, strict=True):
        before = int((want - have) * share)
        sides = [before, want - have - before, *sides]
    return F.pad(volume, sides)
