"""Writes trained networks as a bundle."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .cases import MULTIPLE, PERCENTILES, Case, Triple
from .lower import Lowered
from .networks import Condition, Decode, Denoise


def export(network: nn.Module, inputs: dict[str, Tensor], path: Path) -> dict[str, Any]:
    """Writes one graph, whose volumes may have any size, and returns its entry in the manifest."""
    free = {name: {2: "depth", 3: "height", 4: "width"} for name, x in inputs.items() if x.dim() == 5}
    with Lowered(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval().to(memory_format=torch.contiguous_format),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=["output"],
            dynamic_axes=free,
            opset_version=17,
            dynamo=False,
        )
    data = path.read_bytes()
    return {"file": path.name, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest(), "inputs": list(inputs)}


def preprocessing(cases: list[Case], spacing: Triple) -> dict[str, Any]:
    """Describes what cases.load does. The manifest lists axes in the opposite order from a tensor."""
    sizes = torch.tensor([case.scan.shape[::-1] for case in cases])
    low, high = PERCENTILES
    return {
        "intensity": {"rule": "percentiles", "low": low, "high": high, "clip": True, "standardise": True},
        "volume": {
            "spacing": spacing[::-1],
            "smallest": sizes.amin(0).tolist(),
            "largest": sizes.amax(0).tolist(),
            "multiple": MULTIPLE,
        },
    }


def write(out: Path, condition: Condition, denoise: Denoise, manifest: dict[str, Any]) -> None:
    """Writes the three graphs, and the manifest with their checksums."""
    volume = torch.rand(1, len(manifest["classes"]), 2 * MULTIPLE, 3 * MULTIPLE, 4 * MULTIPLE)
    step = {"latent": volume, "timestep": torch.tensor([0]), "context": -volume}
    graphs = {
        "condition": export(condition, {"scan": volume[:, :1], "mask": volume}, out / "condition.onnx"),
        "denoise": export(denoise, step, out / "denoise.onnx"),
        "decode": export(Decode(), {"latent": volume}, out / "decode.onnx"),
    }
    (out / "bundle.json").write_text(json.dumps({"version": 1, **manifest, "graphs": graphs}, indent=2) + "\n")
