"""The networks that no kernel was tuned on, in PyTorch. held_out.hpp defines the same ones, and names their authors."""

from torch import nn
from torch_literature import Concat, Residual, head, relu, unit
from torch_models import Workload, conv_norm
from torchvision import models


def darknet() -> list[nn.Module]:
    def dark(inputs: int, filters: int, size: int = 3) -> nn.Module:
        return nn.Sequential(conv_norm(inputs, filters, (size, size)), nn.LeakyReLU(0.1, inplace=True))

    layers = [dark(3, 32)]
    for pairs, filters in ((0, 64), (1, 128), (1, 256), (2, 512)):
        layers += [nn.MaxPool2d(2), dark(filters // 2, filters)]
        for _pair in range(pairs):
            layers += [dark(filters, filters // 2, 1), dark(filters // 2, filters)]
    return [*layers, *head(512)]


def googlenet() -> list[nn.Module]:
    def module(inputs: int, ones: int, threes: tuple[int, int], fives: tuple[int, int], pooled: int) -> nn.Module:
        return Concat(
            [
                unit(inputs, ones, 1),
                nn.Sequential(unit(inputs, threes[0], 1), unit(*threes, 3)),
                nn.Sequential(unit(inputs, fives[0], 1), unit(*fives, 5)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), unit(inputs, pooled, 1)),
            ]
        )

    halving = nn.MaxPool2d(3, 2, 1)
    layers = [unit(3, 64, 7, 2), halving, unit(64, 64, 1), unit(64, 192), halving]
    layers += [module(192, 64, (96, 128), (16, 32), 32), module(256, 128, (128, 192), (32, 96), 64), halving]
    layers += [module(480, 192, (96, 208), (16, 48), 64), module(512, 160, (112, 224), (24, 64), 64)]
    return [*layers, *head(512)]


def style_transfer() -> list[nn.Module]:
    layers = [unit(3, 32, 9), unit(32, 64, 3, 2), unit(64, 128, 3, 2)]
    layers += [Residual([unit(128, 128), conv_norm(128, 128)]) for _block in range(5)]
    for filters in (64, 32):
        layers += [nn.ConvTranspose2d(2 * filters, filters, 3, 2, 1, 1, bias=False), nn.BatchNorm2d(filters), relu()]
    return [*layers, nn.Conv2d(32, 3, 9, padding=4), nn.Tanh()]


HELD_OUT = {
    "darknet": Workload(darknet, (8, 3, 160, 160)),
    "googlenet": Workload(googlenet, (8, 3, 160, 160)),
    "style_transfer": Workload(style_transfer, (4, 3, 128, 128), classifies=False),
    "mnasnet": Workload(lambda: [models.mnasnet1_0(num_classes=10, dropout=0)], (16, 3, 160, 160)),
}
