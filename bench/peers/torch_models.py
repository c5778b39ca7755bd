"""The reference networks in PyTorch. workloads.hpp defines the same ones."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from torch import Tensor, cat, nn, randn
from torchvision import models


@dataclass(frozen=True)
class Workload:
    layers: Callable[[], list[nn.Module]]
    batch: tuple[int, ...]  # samples, channels, perhaps depth, height, width; or samples, steps, channels
    classifies: bool = True


def conv_norm(inputs: int, filters: int, size: tuple[int, int] = (3, 3), stride: int = 1) -> nn.Module:
    padding = (size[0] // 2, size[1] // 2)
    return nn.Sequential(nn.Conv2d(inputs, filters, size, stride, padding, bias=False), nn.BatchNorm2d(filters))


def pooled_stages(widths: list[int], size: tuple[int, int], pool: tuple[int, int]) -> list[nn.Module]:
    return [nn.Sequential(conv_norm(a, b, size), nn.ReLU(), nn.MaxPool2d(pool)) for a, b in pairwise(widths)]


def dense_head(widths: list[int]) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for a, b in pairwise(widths):
        layers += [nn.Linear(a, b), nn.ReLU()]
    return layers[:-1]


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        stride = filters // inputs
        self.body = nn.Sequential(conv_norm(inputs, filters, stride=stride), nn.ReLU(), conv_norm(filters, filters))
        self.skip = conv_norm(inputs, filters, (1, 1), stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.body(x) + self.skip(x)
        return total.relu()


def resnet20() -> list[nn.Module]:
    blocks = [ResidualBlock(a, b) for a, b in pairwise([16] * 4 + [32] * 3 + [64] * 3)]
    return [conv_norm(3, 16), nn.ReLU(), *blocks, nn.AdaptiveAvgPool2d(1), *dense_head([64, 10])]


def two_convolutions(inputs: int, filters: int) -> list[nn.Module]:
    return [layer for a in (inputs, filters) for layer in (nn.Conv2d(a, filters, 3, padding=1), nn.ReLU())]


class ConcatSkip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return cat([x, super().forward(x)], dim=1)


def unet_level(inputs: int, width: int, depth: int) -> list[nn.Module]:
    if depth == 0:
        return two_convolutions(inputs, width)
    below = unet_level(width, 2 * width, depth - 1)
    skip = ConcatSkip(nn.MaxPool2d(2), *below, nn.ConvTranspose2d(2 * width, width, 2, stride=2), nn.ReLU())
    return [*two_convolutions(inputs, width), skip, *two_convolutions(2 * width, width)]


def normed_convolutions_3d(inputs: int, filters: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for a in (inputs, filters):
        layers += [nn.Conv3d(a, filters, 3, padding=1, bias=False), nn.GroupNorm(filters, filters), nn.LeakyReLU()]
    return layers


def unet3d_level(inputs: int, width: int, depth: int) -> list[nn.Module]:
    if depth == 0:
        return normed_convolutions_3d(inputs, width)
    below = unet3d_level(width, 2 * width, depth - 1)
    skip = ConcatSkip(nn.MaxPool3d(2), *below, nn.ConvTranspose3d(2 * width, width, 2, stride=2))
    return [*normed_convolutions_3d(inputs, width), skip, *normed_convolutions_3d(2 * width, width)]


def vdsr() -> list[nn.Module]:
    layers: list[nn.Module] = []
    for a, b in pairwise([1] + [64] * 19 + [1]):
        layers += [nn.Conv2d(a, b, 3, padding=1), nn.ReLU()]
    return layers[:-1]


def odd() -> list[nn.Module]:
    return [
        conv_norm(3, 21),
        nn.ReLU(),
        *pooled_stages([21, 37, 53], (3, 3), (2, 2)),
        *dense_head([11 * 9 * 53, 75, 7]),
    ]


def separable() -> list[nn.Module]:
    layers = [conv_norm(3, 32), nn.ReLU()]
    for a, b, stride in ((32, 64, 1), (64, 128, 2), (128, 128, 1), (128, 256, 2)):
        depthwise = nn.Conv2d(a, a, 3, stride, 1, groups=a, bias=False)
        layers += [depthwise, nn.BatchNorm2d(a), nn.ReLU(), conv_norm(a, b, (1, 1)), nn.ReLU()]
    return [*layers, nn.AdaptiveAvgPool2d(1), *dense_head([256, 10])]


class LastStep(nn.Module):
    """The state after each direction's last step."""

    def __init__(self, layer: nn.LSTM | nn.GRU) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        state = self.layer(x)[1]
        hidden: Tensor = state[0] if isinstance(state, tuple) else state
        return cat([hidden[-2], hidden[-1]], dim=1) if self.layer.bidirectional else hidden[-1]


class TransformerBlock(nn.Module):
    """A block with its norms first, over PyTorch's fused attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.after = nn.Linear(width, width)
        self.dense = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in self.before(x).chunk(3, dim=2))
        attended: Tensor = x + self.after(nn.functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2))
        result: Tensor = attended + self.dense(attended)
        return result


class Encoder(nn.Sequential):
    """Adds learned positions to a sequence, and gives the mean of its steps after some blocks."""

    def __init__(self, steps: int, width: int, heads: int, depth: int) -> None:
        super().__init__(*(TransformerBlock(width, heads) for _ in range(depth)), nn.LayerNorm(width))
        self.positions = nn.Parameter(0.02 * randn(steps, width))

    def forward(self, x: Tensor) -> Tensor:
        encoded: Tensor = super().forward(x + self.positions)
        return encoded.mean(1)


REFERENCE = {
    "mlp": Workload(lambda: dense_head([784, 256, 128, 10]), (128, 1, 28, 28)),
    "cnn": Workload(lambda: pooled_stages([1, 32, 64], (3, 3), (2, 2)) + dense_head([3136, 128, 10]), (128, 1, 28, 28)),
    "signal": Workload(
        lambda: [*pooled_stages([4, 16, 32, 64], (1, 9), (1, 4)), nn.AdaptiveAvgPool2d(1), *dense_head([64, 8])],
        (64, 4, 1, 4096),
    ),
    "resnet20": Workload(resnet20, (128, 3, 32, 32)),
    "unet": Workload(lambda: [*unet_level(3, 32, 3), nn.Conv2d(32, 4, 1)], (4, 3, 128, 128)),
    "unet3d": Workload(lambda: [*unet3d_level(1, 16, 2), nn.Conv3d(16, 3, 1)], (2, 1, 32, 48, 32)),
    "vdsr": Workload(vdsr, (16, 1, 41, 41), classifies=False),
    "odd": Workload(odd, (50, 3, 45, 37)),
    "five_by_five": Workload(
        lambda: pooled_stages([3, 32, 48, 96], (5, 5), (2, 2)) + dense_head([1536, 10]), (64, 3, 32, 32)
    ),
    "separable": Workload(separable, (32, 3, 48, 48)),
    "resnet50": Workload(lambda: [models.resnet50(num_classes=10)], (8, 3, 224, 224)),
    "efficientnet": Workload(
        lambda: [models.efficientnet_b0(num_classes=10, stochastic_depth_prob=0)], (8, 3, 224, 224)
    ),
    "lstm": Workload(lambda: [LastStep(nn.LSTM(9, 128, 2, batch_first=True)), nn.Linear(128, 6)], (64, 128, 9)),
    "gru": Workload(
        lambda: [LastStep(nn.GRU(40, 64, batch_first=True, bidirectional=True)), nn.Linear(128, 10)], (32, 100, 40)
    ),
    "transformer": Workload(lambda: [nn.Linear(16, 128), Encoder(128, 128, 4, 4), nn.Linear(128, 10)], (32, 128, 16)),
}
