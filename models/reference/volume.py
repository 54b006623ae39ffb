"""check_mask for a model of models/train, in PyTorch and MONAI: the benchmark's baseline.

Usage: python -m models.reference.volume BUNDLE THREADS

It answers each line of JSON on its standard input with one. A request has `image`
and `mask`, and may name a `noise` file to start from and a file to `save` the labels in.
The model stays loaded, and nothing is resampled: a case must have the model's spacing.
"""

import json
import sys
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import onnx
import torch
from torch import Tensor, nn

from ..train.cases import fit, one_hot, padded_size, read, standardise
from ..train.networks import Condition, Decode, Denoise
from ..train.segment import dice
from .nnqc import scheduler


def with_weights(network: nn.Module, graph: Path) -> nn.Module:
    """Loads a network from its own export, so that both sides of a comparison have one model."""
    stored = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in onnx.load(graph).graph.initializer}
    network.load_state_dict({name: stored[name] for name in network.state_dict()})
    return network.eval()


class Checker:
    def __init__(self, bundle: Path) -> None:
        manifest = json.loads((bundle / "bundle.json").read_text())
        self.classes, self.ddim = len(manifest["classes"]), scheduler(manifest["steps"])
        self.condition = with_weights(Condition(self.classes), bundle / "condition.onnx")
        self.denoise = with_weights(Denoise(self.classes), bundle / "denoise.onnx")

    def reconstruct(self, scan: Tensor, mask: Tensor, noise: str | None) -> Tensor:
        size = padded_size(scan)
        candidate = one_hot(fit(mask, size), self.classes)[None]
        context = self.condition(fit(standardise(scan), size)[None, None], candidate)
        latent = torch.from_numpy(np.fromfile(noise, np.float32)) if noise else torch.randn(context.numel())
        latent = latent.reshape(context.shape)
        for t in self.ddim.timesteps:
            latent, _ = self.ddim.step(self.denoise(latent, t[None], context), t, latent)
        return fit(Decode()(latent)[0].max(0).indices, list(scan.shape))

    def check(self, request: dict[str, str]) -> dict[str, Any]:
        (scan, _), (mask, _) = read(Path(request["image"])), read(Path(request["mask"]))
        found = self.reconstruct(scan, mask, request.get("noise"))
        if "save" in request:
            nib.save(nib.Nifti1Image(found.byte().numpy().T, np.eye(4)), request["save"])
        return {
            "qc_score": dice(found > 0, mask > 0).item(),
            "per_class": dice(one_hot(found, self.classes), one_hot(mask, self.classes))[1:].tolist(),
            "worst_slices": dice(found[:, None] > 0, mask[:, None] > 0).argsort()[:5].tolist(),
        }


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[2]))
    checker = Checker(Path(sys.argv[1]))
    with torch.inference_mode():
        for line in sys.stdin:
            print(json.dumps(checker.check(json.loads(line))), flush=True)
