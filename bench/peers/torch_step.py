"""Times PyTorch's training step on one workload, and prints a JSON line for each of its modes."""

import argparse
import ctypes
import json
import resource
import statistics
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_held_out import HELD_OUT
from torch_literature import LITERATURE
from torch_models import REFERENCE, Workload

WORKLOADS = REFERENCE | LITERATURE | HELD_OUT


@dataclass(frozen=True)
class Mode:
    name: str
    layout: torch.memory_format
    compiles_model: bool = False
    compiles_adam: bool = False


CHANNELS_LAST = Mode("channels_last", torch.channels_last)
EAGER_MODES = [Mode("channels_first", torch.contiguous_format), CHANNELS_LAST]
# On the CPU, compiling is slower than channels last.
GPU_MODES = [
    *EAGER_MODES,
    Mode("compiled", torch.channels_last, compiles_model=True),
    Mode("compiled_with_adam", torch.channels_last, compiles_model=True, compiles_adam=True),
]


def give_torch_its_best_conditions() -> None:
    """No slow denormals, and no page faults from glibc handing freed tensors back to the system."""
    torch.set_flush_denormal(True)
    if sys.platform == "linux":
        m_trim_threshold, m_mmap_max = -1, -4
        for option, value in ((m_trim_threshold, 0x7FFFFFFF), (m_mmap_max, 0)):
            ctypes.CDLL(None).mallopt(option, value)


def make_step(workload: Workload, mode: Mode, device: str, bf16: bool) -> Callable[[], None]:
    torch.manual_seed(0)
    model = nn.Sequential(*workload.layers()).to(device)
    for weight in (parameter for parameter in model.parameters() if parameter.ndim >= 4):
        nn.init.kaiming_uniform_(weight)
    is_volume = len(workload.batch) == 5
    layout = torch.channels_last_3d if is_volume and mode.layout == torch.channels_last else mode.layout
    model.to(memory_format=layout)
    inputs = torch.randn(workload.batch).to(device, memory_format=layout)
    with torch.no_grad():
        shape = model(inputs).shape
    targets = (torch.randint(shape[1], shape[:1] + shape[2:]) if workload.classifies else torch.randn(shape)).to(device)
    criterion = nn.CrossEntropyLoss() if workload.classifies else nn.MSELoss()
    kind = {"foreach" if mode.compiles_adam else "fused": True}
    adam = torch.optim.Adam(model.parameters(), lr=1e-4, capturable=device == "cuda", **kind)

    def loss() -> Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=bf16, cache_enabled=device == "cpu"):
            return criterion(model(inputs), targets)

    forward = torch.compile(loss) if mode.compiles_model else loss
    update = torch.compile(adam.step) if mode.compiles_adam else adam.step

    def step() -> None:
        adam.zero_grad()
        forward().backward()
        update()

    return as_graph(step) if device == "cuda" else step


def as_graph(step: Callable[[], None]) -> Callable[[], None]:
    """The whole step as one CUDA graph: the model, the loss and Adam. Each replay is waited for."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _warm_up in range(3):
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()

    def replay(_keeps_tensors_alive: object = step) -> None:
        graph.replay()
        stream.synchronize()

    torch.cuda.set_stream(stream)
    return replay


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
    modes = [CHANNELS_LAST] if arguments.memory else GPU_MODES if device == "cuda" else EAGER_MODES
    if len(WORKLOADS[arguments.workload].batch) == 3:  # Sequences have only one layout.
        modes = [Mode("eager", torch.contiguous_format)]
    failures = 0
    for mode in modes:
        try:
            step = make_step(WORKLOADS[arguments.workload], mode, device, arguments.precision == "bf16")
            time = round(median_milliseconds(step, arguments.seconds), 4)
        except Exception as error:  # the other modes' times still count
            print(f"warning: PyTorch's mode {mode.name} failed: {error}", file=sys.stderr)
            failures += 1
            continue
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        line = {"workload": arguments.workload, "mode": mode.name, "ms_per_step": time, "peak_mb": peak}
        print(json.dumps(line), flush=True)
    sys.exit(failures == len(modes))


if __name__ == "__main__":
    main()
