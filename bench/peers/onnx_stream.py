"""Times ONNX Runtime on one step of a recurrent workload, with its state fed back. Prints JSON lines."""

import argparse
import io
import json
import os
import warnings

import torch
from torch import Tensor, nn
from torch_step import median_milliseconds

STEPS_TIMED_TOGETHER = 100


class OneStep(nn.Module):
    """The `gru` workload runs in both directions, so only its forward half can take one step at a time."""

    def __init__(self, workload: str) -> None:
        super().__init__()
        self.layer = nn.LSTM(9, 128, 2) if workload == "lstm" else nn.GRU(40, 64)
        self.head = nn.Linear(self.layer.hidden_size, 6 if workload == "lstm" else 10)

    def forward(self, x: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        output, after = self.layer(x, state if len(state) == 2 else state[0])
        return (self.head(output[0]), *(after if len(state) == 2 else [after]))


def milliseconds_per_step(exported: bytes, given: dict[str, Tensor], threads: int, seconds: float) -> float:
    import onnxruntime  # after PyTorch, which may need a newer C++ library than the system's

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported, options, ["CPUExecutionProvider"])
    inputs = {name: value.numpy() for name, value in given.items()}
    state_names = list(inputs)[1:]

    def steps() -> None:
        for _step in range(STEPS_TIMED_TOGETHER):
            inputs.update(zip(state_names, session.run(None, inputs)[1:], strict=True))

    return median_milliseconds(steps, seconds) / STEPS_TIMED_TOGETHER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["lstm", "gru"])
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()

    model = OneStep(arguments.workload).eval()
    given = {"x": torch.randn(1, 1, model.layer.input_size)}
    for name in ["hidden", "cell"] if arguments.workload == "lstm" else ["hidden"]:
        given[name] = torch.zeros(model.layer.num_layers, 1, model.layer.hidden_size)
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, tuple(given.values()), exported, input_names=list(given), dynamo=False)
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        time = round(milliseconds_per_step(exported.getvalue(), given, threads, arguments.seconds), 5)
        print(json.dumps({"workload": arguments.workload, "mode": f"{threads} thread(s)", "ms_per_step": time}))


if __name__ == "__main__":
    main()
