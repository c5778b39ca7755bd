"""Times ONNX Runtime and OpenVINO on one sample of a workload, as PyTorch exports it. Prints JSON for each mode."""

import argparse
import io
import json
import os
import warnings
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch_step import WORKLOADS, median_milliseconds


# Both peers are imported after PyTorch, which may need a newer C++ library than the system's.
def with_onnx_runtime(model: bytes, sample: Tensor, threads: int) -> Callable[[], None]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return partial(session.run, None, {"x": sample.numpy()})


def with_openvino(model: bytes, sample: Tensor, threads: int) -> Callable[[], None]:
    import openvino

    core = openvino.Core()
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = core.compile_model(core.read_model(model), "CPU", options).create_infer_request()
    request.set_input_tensor(openvino.Tensor(sample.numpy()))
    return partial(request.infer, share_outputs=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()

    workload = WORKLOADS[arguments.workload]
    sample = torch.randn(1, *workload.batch[1:])
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            nn.Sequential(*workload.layers()).eval(), (sample,), exported, input_names=["x"], dynamo=False
        )
    for peer, prepare in (("ONNX Runtime", with_onnx_runtime), ("OpenVINO", with_openvino)):
        for threads in sorted({1, len(os.sched_getaffinity(0))}):
            time = round(median_milliseconds(prepare(exported.getvalue(), sample, threads), arguments.seconds), 4)
            mode = f"{peer}, {threads} thread(s)"
            print(json.dumps({"workload": arguments.workload, "mode": mode, "ms_per_step": time}))


if __name__ == "__main__":
    main()
