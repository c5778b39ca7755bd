"""Times JAX's training step on the `gru` workload, compiled as one function, and prints a JSON line."""

import argparse
import json
import statistics
import timeit
from typing import Any

import jax
from jax import Array
from jax import numpy as jnp

SAMPLES, STEPS, CHANNELS, WIDTH, CLASSES = 32, 100, 40, 64, 10


def last_state(layer: dict[str, Array], steps: Array, reverse: bool) -> Array:
    def step(hidden: Array, from_input: Array) -> tuple[Array, None]:
        from_hidden = hidden @ layer["hidden"] + layer["hidden_bias"]
        gates = jax.nn.sigmoid(from_input[:, : 2 * WIDTH] + from_hidden[:, : 2 * WIDTH])
        candidate = jnp.tanh(from_input[:, 2 * WIDTH :] + gates[:, :WIDTH] * from_hidden[:, 2 * WIDTH :])
        return candidate + gates[:, WIDTH:] * (hidden - candidate), None

    products = steps @ layer["input"] + layer["input_bias"]
    return jax.lax.scan(step, jnp.zeros((SAMPLES, WIDTH)), products, reverse=reverse)[0]


def loss_of(parameters: dict[str, Any], steps: Array, labels: Array) -> Array:
    states = [last_state(parameters[name], steps, name == "reverse") for name in ("forward", "reverse")]
    scores = jax.nn.log_softmax(jnp.concatenate(states, axis=1) @ parameters["head"])
    return -scores[jnp.arange(SAMPLES), labels].mean()


def adam_step(state: tuple[Any, Any, Any], steps: Array, labels: Array) -> tuple[Any, Any, Any]:
    parameters, means, squares = state
    gradients = jax.grad(loss_of)(parameters, steps, labels)
    means = jax.tree.map(lambda old, new: old + 0.1 * (new - old), means, gradients)
    squares = jax.tree.map(lambda old, new: old + 0.001 * (new**2 - old), squares, gradients)
    changes = jax.tree.map(lambda mean, square: 1e-4 * mean / (square**0.5 + 1e-8), means, squares)
    return jax.tree.map(jnp.subtract, parameters, changes), means, squares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["gru"])
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()

    keys = iter(jax.random.split(jax.random.key(0), 16))

    def drawn(*shape: int) -> Array:
        return jax.random.uniform(next(keys), shape, minval=-(WIDTH**-0.5), maxval=WIDTH**-0.5)

    shapes = {"input": (CHANNELS,), "hidden": (WIDTH,), "input_bias": (), "hidden_bias": ()}
    parameters: dict[str, Any] = {"head": drawn(2 * WIDTH, CLASSES)}
    for direction in ("forward", "reverse"):
        parameters[direction] = {name: drawn(*rows, 3 * WIDTH) for name, rows in shapes.items()}
    blank = jax.tree.map(jnp.zeros_like, parameters)
    state = (parameters, blank, blank)
    batch = jax.random.normal(next(keys), (STEPS, SAMPLES, CHANNELS)), jnp.arange(SAMPLES) % CLASSES
    compiled = jax.jit(adam_step)

    def step() -> None:
        nonlocal state
        state = compiled(state, *batch)
        state[0]["head"].block_until_ready()

    one_step = min(timeit.repeat(step, number=1, repeat=3))
    times = timeit.repeat(step, number=1, repeat=max(5, round(arguments.seconds / one_step)))
    print(json.dumps({"workload": "gru", "mode": "jit", "ms_per_step": round(1e3 * statistics.median(times), 4)}))


if __name__ == "__main__":
    main()
