"""Trains a mask quality model on a Decathlon-style folder, and writes it as a toolq bundle."""

import argparse
import json
import random
import re
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from . import cases, diffuse, package, refine, segment, template
from .networks import Condition, Denoise

FEWEST_CASES = 5
VALIDATION_BATCHES = 60


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m models.train", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder with imagesTr/ and labelsTr/, or images/ and labels/")
    add("out", type=Path, help="the bundle's folder, such as TOOLQ_HOME/models/TASK")
    add("--task", required=True, help="the name that check_mask will know the model by")
    add("--classes", help="the names of labels 1, 2, ..., with commas between (default: from dataset.json)")
    add("--modality", choices=["mri", "ct"], help="default: from dataset.json, else mri")
    add("--description", default="")
    add("--licence", default="")
    add("--credit", default="")
    add("--mirror", action="store_true", help="the organ may be mirrored from left to right")
    add("--hold-out", default="", metavar="NAMES", help="cases that must be in the test part, with commas between")
    add("--voxels", type=int, default=120_000, help="resample until a median volume has this many (%(default)s)")
    add("--effort", type=float, default=1, help="a factor on the number of training steps (%(default)s)")
    add("--threads", type=int, default=torch.get_num_threads())
    add("--seed", type=int, default=0)
    add("--checkpoints", type=Path, help="keep each finished stage in this folder, and skip those that it holds")
    args = parser.parse_args()

    described = args.data / "dataset.json"
    dataset = json.loads(described.read_text(encoding="utf-8-sig")) if described.exists() else {}
    labels = dataset.get("labels", {})
    names = args.classes.split(",") if args.classes else [labels.get(str(i), "") for i in range(1, len(labels))]
    args.classes = ["background", *(name.strip() for name in names)]
    args.modality = args.modality or ("ct" if dataset.get("modality", {}).get("0", "").lower() == "ct" else "mri")
    args.hold_out = [name.strip() for name in args.hold_out.split(",") if name.strip()]
    if not names or not all(args.classes) or len(set(args.classes)) < len(args.classes):
        parser.error("give each label a name of its own, with --classes or in dataset.json")
    if not re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,63}", args.task):
        parser.error("--task must be up to 64 lower-case letters, digits, _ or -")
    if args.effort <= 0 or args.voxels < cases.MULTIPLE**3:
        parser.error(f"--effort must be above 0, and --voxels at least {cases.MULTIPLE**3}")
    return args


def stage(args: argparse.Namespace, name: str, network: nn.Module, steps: int, train: Callable[[int], None]) -> None:
    """Trains one network, unless its checkpoint exists."""
    saved = args.checkpoints and args.checkpoints / f"{name}.pt"
    if saved and saved.exists():
        print(f"The {name} comes from {saved}")
        network.load_state_dict(torch.load(saved, weights_only=True))
        return
    print(f"Training the {name}", flush=True)
    train(max(round(steps * args.effort), 1))
    if saved:
        saved.parent.mkdir(parents=True, exist_ok=True)
        torch.save(network.state_dict(), saved)


def learn(args: argparse.Namespace, train: list[cases.Case], validation: list[cases.Case]) -> tuple[Condition, Denoise]:
    """Runs the three stages."""
    classes = len(args.classes)
    condition, denoise = Condition(classes), Denoise(classes)
    segmenter, refiner, denoiser = condition.segmenter, condition.refiner, denoise.denoiser
    condition.to(memory_format=torch.channels_last_3d)
    stage(
        args,
        "segmenter",
        segmenter,
        2400,
        lambda n: segment.train(segmenter, train, validation, classes, n, args.mirror),
    )

    size = segment.crop_size(train)
    examples = refine.Examples(segmenter, train, classes, size, vary=True)
    unseen = refine.Examples(segmenter, validation, classes, size, vary=False)
    checks = [unseen.batch() for _ in range(VALIDATION_BATCHES)]
    stage(args, "refiner", refiner, 2400, lambda n: refine.train(refiner, examples, checks, n))
    stage(args, "denoiser", denoiser, 400, lambda n: diffuse.train(denoiser, refiner, examples, checks, n))
    return condition, denoise


def main() -> None:
    args = arguments()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(args.seed)
    random.seed(args.seed)

    files = cases.find(args.data)
    if unknown := set(args.hold_out) - set(files):
        raise SystemExit(f"--hold-out names cases that {args.data} lacks: {', '.join(sorted(unknown))}")
    split = cases.split(list(files), args.hold_out, args.seed)
    if len(split.train) < FEWEST_CASES or not split.validation:
        raise SystemExit(f"{len(files)} cases are too few: {FEWEST_CASES} must remain beside validation and test")
    spacing = cases.working_spacing([files[name][1] for name in split.train], args.voxels)
    train, validation = (
        [cases.load(name, files[name], spacing, len(args.classes)) for name in names]
        for names in (split.train, split.validation)
    )
    print(
        f"{len(train)} cases to train on, {len(validation)} to validate, {len(split.test)} held out; {spacing[::-1]} mm"
    )

    args.out.mkdir(parents=True, exist_ok=True)
    template.write(args.out, train, len(args.classes), spacing)
    condition, denoise = learn(args, train, validation)
    manifest = {key: getattr(args, key) for key in ("task", "description", "modality", "classes", "licence", "credit")}
    manifest |= {"steps": diffuse.STEPS, "preprocessing": package.preprocessing(train, spacing), "held_out": split.test}
    package.write(args.out, condition, denoise, manifest)
    print(f"Wrote {args.out}. `toolq models calibrate` measures its reliability on the held-out cases.")


if __name__ == "__main__":
    main()
