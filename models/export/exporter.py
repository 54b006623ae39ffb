"""Converts one task's nnQC checkpoints to the three ONNX graphs of a bundle.

Usage: exporter.py CHECKPOINTS CLASSES OUT, where CLASSES is 1 for a binary task.
It writes OUT/*.onnx, and in OUT/found.json what only the checkpoints can tell.
"""

import json
import math
import sys
import warnings
from pathlib import Path

import torch
from monai.networks.nets import AutoencoderKL, DiffusionModelUNet
from torch import Tensor, nn
from torch.nn import functional as F

State = dict[str, Tensor]

TOKEN = 512
WIDTH, HEADS, LAYERS, PATCH, PICTURE = 768, 12, 12, 16, 224


def autoencoder(classes: int) -> nn.Module:
    return AutoencoderKL(
        spatial_dims=2,
        in_channels=classes,
        out_channels=classes,
        latent_channels=2,
        channels=(64, 128, 256),
        num_res_blocks=2,
        attention_levels=(False, False, False),
    )


def unet(inputs: int) -> nn.Module:
    return DiffusionModelUNet(
        spatial_dims=2,
        in_channels=inputs,
        out_channels=2,
        channels=(32, 64, 128, 256),
        attention_levels=(False, True, True, True),
        num_head_channels=(0, 32, 32, 32),
        num_res_blocks=2,
        with_conditioning=True,
        cross_attention_dim=TOKEN,
    )


def number_token() -> nn.Module:
    return nn.Sequential(nn.Linear(1, 32), nn.GELU(), nn.Linear(32, TOKEN))


def projection() -> nn.Module:
    return nn.Sequential(nn.Linear(TOKEN, 1024), nn.ReLU(), nn.Identity(), nn.Linear(1024, TOKEN))


class Attention(nn.Module):
    """Has nn.MultiheadAttention's parameters, and exports with a free batch size."""

    def __init__(self) -> None:
        super().__init__()
        self.in_proj_weight = nn.Parameter(torch.empty(3 * WIDTH, WIDTH))
        self.in_proj_bias = nn.Parameter(torch.empty(3 * WIDTH))
        self.out_proj = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        tokens, width = (PICTURE // PATCH) ** 2 + 1, WIDTH // HEADS
        parts = F.linear(x, self.in_proj_weight, self.in_proj_bias).chunk(3, -1)
        query, key, value = (part.reshape(-1, tokens, HEADS, width).transpose(1, 2) for part in parts)
        weights = F.softmax(query @ key.transpose(2, 3) / math.sqrt(width), -1)
        return self.out_proj((weights @ value).transpose(1, 2).reshape(-1, tokens, WIDTH))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ln_1, self.attn, self.ln_2 = nn.LayerNorm(WIDTH), Attention(), nn.LayerNorm(WIDTH)
        self.mlp = nn.ModuleDict({"c_fc": nn.Linear(WIDTH, 4 * WIDTH), "c_proj": nn.Linear(4 * WIDTH, WIDTH)})

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.ln_1(x))
        hidden = self.mlp["c_fc"](self.ln_2(x))
        return x + self.mlp["c_proj"](hidden * torch.sigmoid(1.702 * hidden))


class Tower(nn.Module):
    """UniMed-CLIP's image tower, a ViT-B/16."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, WIDTH, PATCH, stride=PATCH, bias=False)
        self.class_embedding = nn.Parameter(torch.empty(WIDTH))
        self.positional_embedding = nn.Parameter(torch.empty((PICTURE // PATCH) ** 2 + 1, WIDTH))
        self.ln_pre, self.ln_post = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.transformer = nn.ModuleDict({"resblocks": nn.Sequential(*(Block() for _ in range(LAYERS)))})
        self.proj = nn.Parameter(torch.empty(WIDTH, TOKEN))

    def forward(self, picture: Tensor) -> Tensor:
        patches = self.conv1(picture).flatten(2).transpose(1, 2)
        x = torch.cat([torch.zeros_like(patches[:, :1]) + self.class_embedding, patches], 1)
        x = self.transformer["resblocks"](self.ln_pre(x + self.positional_embedding))
        return self.ln_post(x[:, 0]) @ self.proj


class Condition(nn.Module):
    """Gives a token for the slice, one for its position and, if gated, one for the mask's share of it."""

    def __init__(self, gated: bool) -> None:
        super().__init__()
        self.tower, self.projection, self.position = Tower(), projection(), number_token()
        self.gate = number_token() if gated else nn.Identity()

    def forward(self, scan: Tensor, position: Tensor, share: Tensor | None = None) -> Tensor:
        low, high = scan.amin((2, 3), keepdim=True), scan.amax((2, 3), keepdim=True)
        picture = F.interpolate(255 * (scan - low) / (high - low).clamp(min=1e-8), (PICTURE, PICTURE), mode="bilinear")
        tokens = [self.projection(F.normalize(self.tower(picture.repeat(1, 3, 1, 1)))), self.position(position)]
        return torch.stack(tokens if share is None else [*tokens, self.gate(share)], 1)


class Denoise(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.unet = unet(inputs)

    def forward(self, latent: Tensor, timestep: Tensor, context: Tensor, mask: Tensor) -> Tensor:
        return self.unet(torch.cat([latent, mask], 1), timestep, context)


class Decode(nn.Module):
    def __init__(self, classes: int, scale: float) -> None:
        super().__init__()
        self.autoencoder, self.scale = autoencoder(classes), scale

    def forward(self, latent: Tensor) -> Tensor:
        return self.autoencoder.decode(latent / self.scale)


def brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def read(path: Path) -> State:
    """Reads tensors and nothing else, since a pickle could run code."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # Damage shows as almost any type.
        raise SystemExit(f"{path.name} is damaged, or holds more than tensors ({type(error).__name__})") from None
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise SystemExit(f"{path.name} is not a flat state dict")
    return state


def fill(network: nn.Module, state: State, file: str, prefix: str = "") -> None:
    """Loads the tensors under a prefix, which must be exactly the network's."""
    own = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
    if not all(value.isfinite().all() for value in own.values()):
        raise SystemExit(f"{file} has weights that are not finite")
    try:
        network.load_state_dict(own)
    except RuntimeError as error:
        raise SystemExit(f"{file} does not have this task's layout: {brief(error)}") from None


def read_scale(path: Path) -> float:
    """Returns the latents' scale. It is never estimated, as it would then depend on the mask being judged."""
    try:
        scale = float(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SystemExit(f"{path.name} must hold one number: {brief(error)}") from None
    if not 0 < scale < math.inf:
        raise SystemExit(f"{path.name} holds {scale}, and must hold a positive number")
    return scale


def export(network: nn.Module, inputs: dict[str, Tensor], path: Path) -> list[str]:
    """Writes a graph that takes any batch size, and returns its inputs' names."""
    print(f"Writing {path.name}.", flush=True)
    torch.onnx.export(
        network.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes={name: {0: "batch"} for name in [*inputs, "output"]},
        opset_version=17,
        dynamo=False,
    )
    return list(inputs)


def convert(folder: Path, classes: int, out: Path) -> None:
    decode = Decode(classes, read_scale(folder / "scale_factor.txt"))
    fill(decode.autoencoder, read(folder / "autoencoder.pt"), "autoencoder.pt")

    state = read(folder / "diffusion_unet.pt")
    one_hot = classes > 1 and any(
        k == "conv_in.conv.weight" and v.shape[1:2] == (2 + classes,) for k, v in state.items()
    )
    channels = classes if one_hot else 1
    denoise = Denoise(2 + channels)
    fill(denoise.unet, state, "diffusion_unet.pt")

    state = read(folder / "xa.pt")
    gated = any(key.startswith("mask_state.") for key in state)
    condition = Condition(gated)
    fill(condition.tower, state, "xa.pt", "unimedclip.visual.")
    fill(condition.projection, state, "xa.pt", "cross_attention.output_proj.")
    fill(condition.gate, state, "xa.pt", "mask_state.")
    fill(condition.position, read(folder / "embed.pt"), "embed.pt")
    del state

    latent, number = torch.randn(2, 2, 64, 64), torch.rand(2, 1)
    case = {"scan": torch.rand(2, 1, 256, 256), "position": number} | ({"share": number / 2} if gated else {})
    step = {
        "latent": latent,
        "timestep": torch.tensor([0, 800]),
        "context": torch.randn(2, len(case), TOKEN),
        "mask": torch.rand(2, channels, 64, 64),
    }
    inputs = {
        "condition": export(condition, case, out / "condition.onnx"),
        "denoise": export(denoise, step, out / "denoise.onnx"),
        "decode": export(decode, {"latent": latent}, out / "decode.onnx"),
    }
    (out / "found.json").write_text(json.dumps({"one_hot": one_hot, "inputs": inputs}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The tracer remarks on each of MONAI's shape checks.
    torch.set_grad_enabled(False)
    convert(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
