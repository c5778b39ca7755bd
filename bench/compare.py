"""Runs Millrace and PyTorch in turn, and prints the ratio of each side's best median step time.

A busy neighbour can halve either side's speed for a while, which is why there are several rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

WORKLOADS = ["mlp", "cnn", "signal", "resnet20", "unet", "vdsr"]
PEER = Path(__file__).parent / "peers" / "torch_step.py"
AVX2_ONLY = {
    "MILLRACE_INSTRUCTION_SET": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def lines_of(command: list[str]) -> list[dict[str, Any]]:
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(finished.returncode)  # it has said why
    return [json.loads(line) for line in finished.stdout.splitlines()]


def compare_steps(arguments: argparse.Namespace) -> None:
    common = ["--seconds", arguments.seconds]
    ours = [arguments.millrace, "--modes", arguments.precision, "--device", arguments.device, *common]
    peer_precision = arguments.precision.removesuffix("-storage")  # PyTorch's autocast stores activations in bf16.
    theirs = [sys.executable, str(PEER), "--precision", peer_precision, "--device", arguments.device, *common]
    peer, figure, unit = "PyTorch", "ms_per_step", "ms"
    if arguments.inference:
        ours.append("--inference")
        peer, theirs = "The faster peer", [sys.executable, str(PEER.with_name("onnx_predict.py")), *common]
    elif arguments.streaming:
        ours = [str(Path(arguments.millrace).with_name("bench_sequences")), "--streaming", *common]
        peer, theirs = "ONNX Runtime", [sys.executable, str(PEER.with_name("onnx_stream.py")), *common]
    elif arguments.jax:
        peer, theirs = "JAX", [sys.executable, str(PEER.with_name("jax_gru.py")), *common]
    elif arguments.memory:
        theirs.append("--memory")
        figure, unit = "peak_mb", "MiB"
    print(f"| Workload | Millrace, {unit} | {peer}, {unit} | Its best mode | Ratio |\n| --- | --- | --- | --- | --- |")
    ratios = []
    for workload in arguments.workloads or WORKLOADS:
        turns = [[lines_of([*command, workload]) for command in (ours, theirs)] for _round in range(arguments.rounds)]
        (own, _), (other, mode) = (
            min((line[figure], line["mode"]) for turn in turns for line in turn[side]) for side in (0, 1)
        )
        ratios.append(other / own)
        print(f"| {workload} | {own:.4g} | {other:.4g} | {mode} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | | {statistics.geometric_mean(ratios):.2f} |")


def compare_loaders(program: Path, folder: str, workloads: list[str], rounds: int) -> None:
    """Millrace goes first, because it writes the files that are missing."""
    commands = [[str(program)], [sys.executable, str(PEER.with_name("torch_loader.py"))]]
    print("| Workload | Millrace, samples/s | PyTorch, samples/s | Ratio |\n| --- | --- | --- | --- |")
    for workload in workloads:
        turns = [[lines_of([*command, folder, workload])[0] for command in commands] for _round in range(rounds)]
        ours, theirs = (max(turn[side]["samples_per_s"] for turn in turns) for side in (0, 1))
        print(f"| {workload} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run compare", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--millrace", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 101), metavar="N")
    parser.add_argument("--seconds", default="2", help="the least time for each measurement")
    parser.add_argument("--device", default="cpu", choices=["cpu", "gpu"])
    parser.add_argument("--precision", default="fp32", choices=["fp32", "tf32", "bf16", "bf16-storage"])
    parser.add_argument("--avx2", action="store_true", help="hold Millrace and PyTorch to AVX2")
    parser.add_argument(
        "--inference", action="store_true", help="compare a prediction for one sample with ONNX Runtime and OpenVINO"
    )
    parser.add_argument("--streaming", action="store_true", help="compare one step of lstm or gru with ONNX Runtime")
    parser.add_argument("--jax", action="store_true", help="compare gru with JAX, which must be installed")
    parser.add_argument("--memory", action="store_true", help="compare the peak memory of the two processes")
    parser.add_argument("--loader", metavar="FOLDER", help="compare the loaders, on the files under FOLDER")
    arguments = parser.parse_args()
    if arguments.loader:
        program = Path(arguments.millrace).with_name("bench_loader")
        compare_loaders(program, arguments.loader, arguments.workloads or ["raw", "png", "jpeg"], arguments.rounds)
        return
    if arguments.avx2:
        os.environ.update(AVX2_ONLY)
    compare_steps(arguments)


if __name__ == "__main__":
    main()
