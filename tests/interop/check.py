"""Reads what write_files.cpp wrote in the current folder, with the tools that the files are meant for."""

import csv
import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

METRIC = '@SUM(A1)",<b>'
SCRIPT = '<script>alert("a, b")</script>'


def check_onnx():
    names = ["cnn", "resnet", "efficientnet", "unet", "vdsr", "enlarging", "signal", "lenet", "pooled", "branches"]
    for name in [*names, "recurrent", "padded", "vit", "gpt", "encoder", "volume"]:
        onnx.checker.check_model(f"{name}.onnx", full_check=True)
        session = onnxruntime.InferenceSession(f"{name}.onnx")
        inputs = {value.name: np.load(f"{name}.{value.name}.npy") for value in session.get_inputs()}
        outputs = session.get_outputs()
        assert len(outputs) == len(list(Path().glob(f"{name}.output*.npy"))), name
        for value, got in zip(outputs, session.run(None, inputs), strict=True):
            wanted = np.load(f"{name}.{value.name}.npy")
            assert got.shape == wanted.shape, name
            error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
            print(f"{name}, {value.name}: relative error {error:.1e}")
            assert error < 1e-4, name
    assert json.loads(onnx.load("cnn.onnx").metadata_props[0].value) == ["a", '"b"']

    for name, sample in [("lenet", [14, 14, 1]), ("pooled", [5, 2])]:
        assert onnxruntime.InferenceSession(f"{name}.onnx").get_inputs()[0].shape == ["batch", *sample], name


def check_onnx_time_stamps():
    """The mean is taken off before the input is rounded to float."""
    for name in ["double", "int32", "int64"]:
        onnx.checker.check_model(f"{name}.onnx", full_check=True)
        stamps = np.load(f"{name}.input.npy")
        (got,) = onnxruntime.InferenceSession(f"{name}.onnx").run(None, {"input": stamps})
        weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(f"{name}.onnx").graph.initializer}
        wanted = (stamps - (1.7e9 + 300)) / 173 @ weights["0.weight"] + weights["0.bias"]
        assert np.allclose(got, wanted, atol=1e-6), name
        assert np.allclose(got, np.load(f"{name}.output.npy"), atol=1e-6), name


def check_safetensors():
    weight = load_file("model.safetensors")["1.weight"]
    assert np.array_equal(load_file("state_dict.safetensors")["1.weight"], weight.T)
    assert np.array_equal(load_file("run/step-20.checkpoint")["model/1.weight"], weight)


def check_logs():
    with Path("history.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["step"]) for row in rows] == list(range(1, 21))
    assert all(heading[0].isalpha() for heading in rows[0])
    assert rows[-1]["validation_" + METRIC] == "0.25"
    assert rows[-1]["recall_" + SCRIPT] == rows[-1]["validation_accuracy"]

    events = EventAccumulator("events").Reload()
    losses = {event.step: event.value for event in events.Scalars("train/batch_loss")}
    assert list(losses) == [5, 10, 15, 20]
    assert np.isclose(losses[20], float(rows[-1]["loss"]))
    assert [event.value for event in events.Scalars("validation/" + METRIC)] == [0.25, 0.25]


def check_report():
    tags, words = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _attributes: tags.add(tag)
    parser.handle_data = words.append
    page = Path("report.html").read_text(encoding="utf-8")
    parser.feed(page)
    assert "script" not in tags
    assert {"svg", "img", "table"} <= tags
    assert {"<i>run</i>", SCRIPT, METRIC} <= set(words)
    assert "//" not in page.replace("base64,", "\0").split("\0")[0]


if __name__ == "__main__":
    for check in (check_onnx, check_onnx_time_stamps, check_safetensors, check_logs, check_report):
        check()
