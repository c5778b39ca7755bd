"""Networks from the literature in PyTorch. literature.hpp defines the same ones, and names their authors."""

from itertools import pairwise

from torch import Tensor, cat, nn
from torch_models import Workload, conv_norm, dense_head
from torchvision import models


class Residual(nn.Module):
    def __init__(self, body: list[nn.Module], skip: nn.Module | None = None) -> None:
        super().__init__()
        self.body = nn.Sequential(*body)
        self.skip = skip or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.body(x) + self.skip(x)
        return total


class Concat(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return cat([branch(x) for branch in self], dim=1)


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def unit(inputs: int, filters: int, size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(conv_norm(inputs, filters, (size, size), stride), relu())


def rectified(inputs: int, filters: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, filters, size, stride, dilation * (size // 2), dilation), relu())


def head(channels: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), *dense_head([channels, 10])]


def vgg11() -> list[nn.Module]:
    layers: list[nn.Module] = []
    for widths in ([3, 64], [64, 128], [128, 256, 256], [256, 512, 512], [512, 512, 512]):
        layers += [*(unit(a, b) for a, b in pairwise(widths)), nn.MaxPool2d(2)]
    return [*layers, *head(512)]


def squeezenet() -> list[nn.Module]:
    def fire(inputs: int, squeezed: int) -> nn.Module:
        expansions = Concat([rectified(squeezed, 4 * squeezed, size) for size in (1, 3)])
        return nn.Sequential(rectified(inputs, squeezed, 1), expansions)

    layers = [rectified(3, 64, 3, 2)]
    for widths in ([8, 16, 16], [16, 32, 32], [32, 48, 48, 64, 64]):
        layers += [nn.MaxPool2d(3, 2), *(fire(8 * a, b) for a, b in pairwise(widths))]
    return [*layers, *head(512)]


def discriminator() -> list[nn.Module]:
    layers: list[nn.Module] = []
    for a, b in pairwise([3, 64, 128, 256, 512]):
        layers += [nn.Conv2d(a, b, 4, 2, 1, bias=False), nn.BatchNorm2d(b), nn.LeakyReLU(0.2, inplace=True)]
    return [*layers, *dense_head([8192, 10])]


def generator() -> list[nn.Module]:
    layers: list[nn.Module] = []
    for a, b in pairwise([512, 256, 128, 64]):
        layers += [nn.ConvTranspose2d(a, b, 4, 2, 1, bias=False), nn.BatchNorm2d(b), relu()]
    return [*layers, nn.ConvTranspose2d(64, 3, 4, 2, 1), nn.Tanh()]


def tcn() -> list[nn.Module]:
    def dilated(gap: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(64, 64, (1, 3), padding=(0, gap), dilation=(1, gap)), nn.GELU())

    return [nn.Conv2d(8, 64, 1), *(Residual([dilated(2**k), dilated(2**k)]) for k in range(6)), *head(64)]


def convmixer() -> list[nn.Module]:
    def activated(convolution: nn.Module) -> nn.Module:
        return nn.Sequential(convolution, nn.GELU(), nn.BatchNorm2d(256))

    layers = [activated(nn.Conv2d(3, 256, 2, 2))]
    for _block in range(4):
        layers += [Residual([activated(nn.Conv2d(256, 256, 5, padding=2, groups=256))])]
        layers += [activated(nn.Conv2d(256, 256, 1))]
    return [*layers, *head(256)]


def resnext() -> list[nn.Module]:
    def body(inputs: int, width: int, stride: int) -> list[nn.Module]:
        grouped = nn.Conv2d(width, width, 3, stride, 1, groups=8, bias=False)
        return [unit(inputs, width, 1), grouped, nn.BatchNorm2d(width), relu(), conv_norm(width, 2 * width, (1, 1))]

    layers = [unit(3, 64)]
    for width, stride in ((64, 1), (128, 2), (256, 2)):
        layers += [Residual(body(width, width, stride), conv_norm(width, 2 * width, (1, 1), stride)), relu()]
        layers += [Residual(body(2 * width, width, 1)), relu()]
    return [*layers, *head(512)]


def densenet() -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Conv2d(3, 48, 3, padding=1, bias=False)]
    for first, narrowed in ((48, 72), (72, 84), (84, None)):
        for width in range(first, first + 96, 24):
            growth = nn.Conv2d(96, 24, 3, padding=1, bias=False)
            layers += [
                Concat([nn.Identity(), nn.Sequential(nn.BatchNorm2d(width), relu(), unit(width, 96, 1), growth)])
            ]
        layers += [nn.BatchNorm2d(first + 96), relu()]
        if narrowed:
            layers += [nn.Conv2d(first + 96, narrowed, 1, bias=False), nn.AvgPool2d(2)]
    return [*layers, *head(180)]


def context() -> list[nn.Module]:
    dilated = [rectified(48, 48, 3, dilation=gap) for gap in (1, 2, 4, 8, 16, 1)]
    return [rectified(21, 48, 3), *dilated, nn.Conv2d(48, 21, 1)]


LITERATURE = {
    "resnet18": Workload(lambda: [models.resnet18(num_classes=10)], (16, 3, 160, 160)),
    "vgg11": Workload(vgg11, (64, 3, 32, 32)),
    "alexnet": Workload(lambda: [models.alexnet().features, *dense_head([9216, 10])], (16, 3, 224, 224)),
    "mobilenet_v2": Workload(lambda: [models.mobilenet_v2(num_classes=10, dropout=0)], (16, 3, 128, 128)),
    "squeezenet": Workload(squeezenet, (16, 3, 160, 160)),
    "discriminator": Workload(discriminator, (32, 3, 64, 64)),
    "generator": Workload(generator, (32, 512, 4, 4), classifies=False),
    "tcn": Workload(tcn, (16, 8, 1, 1024)),
    "convmixer": Workload(convmixer, (32, 3, 32, 32)),
    "resnext": Workload(resnext, (32, 3, 32, 32)),
    "densenet": Workload(densenet, (32, 3, 32, 32)),
    "context": Workload(context, (8, 21, 64, 64)),
}
