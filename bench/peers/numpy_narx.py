"""Times Levenberg-Marquardt in NumPy on the problem of `forecast silverbox.csv`, and prints a JSON line."""

import argparse
import json
import time
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[np.float64]
UNITS, ITERATIONS = 10, 200


def delayed_samples(path: str) -> tuple[Matrix, Matrix]:
    """Input delays 0 to 2, feedback delays 1 and 2, and a column of ones."""
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1))[40_650:127_400]
    drive, response = (np.interp(column, (column.min(), column.max()), (-1, 1)) for column in table.T)
    taps = [np.roll(drive, delay) for delay in (0, 1, 2)] + [np.roll(response, delay) for delay in (1, 2)]
    return np.stack([*taps, np.ones(len(table))], axis=1)[2:], response[2:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    features, targets = delayed_samples(parser.parse_args().csv)
    inner = features.shape[1] * UNITS

    def activations_and_errors(w: Matrix) -> tuple[Matrix, Matrix]:
        units = np.tanh(features @ w[:inner].reshape(-1, UNITS))
        return units, units @ w[inner:-1] + w[-1] - targets

    w = np.random.default_rng(1).uniform(-0.7, 0.7, inner + UNITS + 1)
    damping = 1e-3
    units, errors = activations_and_errors(w)
    jacobian = np.ones((len(targets), len(w)))
    started = time.perf_counter()
    for _iteration in range(ITERATIONS):
        jacobian[:, :inner] = np.einsum("si,su->siu", features, (1 - units * units) * w[inner:-1]).reshape(-1, inner)
        jacobian[:, inner:-1] = units
        curvature, slope = jacobian.T @ jacobian, errors @ jacobian
        while damping <= 1e10:
            moved = w - np.linalg.solve(curvature + damping * np.identity(len(w)), slope)
            new_units, new_errors = activations_and_errors(moved)
            improves = new_errors @ new_errors < errors @ errors
            damping *= 0.1 if improves else 10
            if improves:
                w, units, errors = moved, new_units, new_errors
                break
    print(json.dumps({"ms_per_iteration": round(1e3 * (time.perf_counter() - started) / ITERATIONS, 2)}))


if __name__ == "__main__":
    main()
