"""Times ONNX Runtime on one sample of a workload, as PyTorch exports it. Prints JSON for each thread count."""

import argparse
import io
import json
import os
import warnings
from functools import partial

import torch
from torch import nn
from torch_models import WORKLOADS
from torch_step import median_milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()

    import onnxruntime  # after PyTorch, which may need a newer C++ library than the system's

    workload = WORKLOADS[arguments.workload]
    sample = torch.randn(1, *workload.batch[1:])
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            nn.Sequential(*workload.layers()).eval(), (sample,), exported, input_names=["x"], dynamo=False
        )
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(exported.getvalue(), options, ["CPUExecutionProvider"])
        time = median_milliseconds(partial(session.run, None, {"x": sample.numpy()}), arguments.seconds)
        print(
            json.dumps({"workload": arguments.workload, "mode": f"{threads} thread(s)", "ms_per_step": round(time, 4)})
        )


if __name__ == "__main__":
    main()
