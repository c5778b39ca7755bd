"""Times PyTorch's training step on one workload, and prints a JSON line for each of its modes."""

import argparse
import ctypes
import json
import resource
import statistics
import sys
import timeit
from collections.abc import Callable

import torch
from torch import nn
from torch_models import WORKLOADS, Workload

LAYOUTS = {"channels_first": torch.contiguous_format, "channels_last": torch.channels_last}


def give_torch_its_best_conditions() -> None:
    """No slow denormals, and no page faults from glibc handing freed tensors back to the system."""
    torch.set_flush_denormal(True)
    if sys.platform == "linux":
        m_trim_threshold, m_mmap_max = -1, -4
        for option, value in ((m_trim_threshold, 0x7FFFFFFF), (m_mmap_max, 0)):
            ctypes.CDLL(None).mallopt(option, value)


def make_step(
    workload: Workload, layout: torch.memory_format, device: str, bf16: bool, compiled: bool
) -> Callable[[], None]:
    torch.manual_seed(0)
    model = nn.Sequential(*workload.layers()).to(device)
    for weight in (parameter for parameter in model.parameters() if parameter.ndim == 4):
        nn.init.kaiming_uniform_(weight)
    model.to(memory_format=layout)
    inputs = torch.randn(workload.batch).to(device, memory_format=layout)
    shape = model(inputs).shape
    targets = (torch.randint(shape[1], shape[:1] + shape[2:]) if workload.classifies else torch.randn(shape)).to(device)
    criterion = nn.CrossEntropyLoss() if workload.classifies else nn.MSELoss()
    adam = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True)
    forward = torch.compile(model, mode="reduce-overhead") if compiled else model

    def step() -> None:
        adam.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=bf16):
            loss = criterion(forward(inputs), targets)
        loss.backward()
        adam.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return step


def median_milliseconds(step: Callable[[], None], seconds: float) -> float:
    one_step = min(timeit.repeat(step, number=1, repeat=3))
    return 1e3 * statistics.median(timeit.repeat(step, number=1, repeat=max(5, round(seconds / one_step))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--device", default="cpu", choices=["cpu", "gpu"])
    parser.add_argument("--precision", default="fp32", choices=["fp32", "tf32", "bf16"])
    parser.add_argument("--memory", action="store_true", help="channels last only, with the allocator as it comes")
    arguments = parser.parse_args()

    if not arguments.memory:
        give_torch_its_best_conditions()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = arguments.precision != "fp32"

    device = "cuda" if arguments.device == "gpu" else "cpu"
    modes = [
        (name, layout, False) for name, layout in LAYOUTS.items() if not arguments.memory or name == "channels_last"
    ]
    if device == "cuda":  # on the CPU, compiling is slower than channels last
        modes.append(("compiled", torch.channels_last, True))
    for mode, layout, compiled in modes:
        step = make_step(WORKLOADS[arguments.workload], layout, device, arguments.precision == "bf16", compiled)
        time = median_milliseconds(step, arguments.seconds)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(
            json.dumps({"workload": arguments.workload, "mode": mode, "ms_per_step": round(time, 3), "peak_mb": peak})
        )


if __name__ == "__main__":
    main()
