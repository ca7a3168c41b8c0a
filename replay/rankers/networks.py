"""The two neural networks and their training, in JAX."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

Array = Any

EMBEDDING = 15
_EMBEDDING_RATE, _EMBEDDING_SCALE = 0.1, 0.05
_ADAM = optax.adam(0.003)


class Design(NamedTuple):
    hidden: tuple[int, ...]
    is_wide: bool
    """Whether each viewer and each author also has a linear term."""
    focus: float
    """The exponent of the focal loss (Lin et al. 2017). At 0 it is plain cross-entropy."""


class State(NamedTuple):
    table: Array
    """A row for each account as a viewer, then as an author: an embedding and a linear term."""
    squares: Array
    """Adagrad's sum for each row. Adam would visit the whole table at every step."""
    layers: list[tuple[Array, Array]]
    adam: Any


def initial(design: Design, accounts: int, random: np.random.Generator) -> State:
    table = _EMBEDDING_SCALE * random.standard_normal((2 * accounts, EMBEDDING + 1), np.float32)
    table[:, EMBEDDING] = 0
    layers = [
        (random.normal(0, (2 / inputs) ** 0.5, (inputs, outputs)), np.zeros(outputs))
        for inputs, outputs in pairwise((2 * EMBEDDING, *design.hidden, 1))
    ]
    layers = jax.device_put(layers)
    squares = np.full(2 * accounts, 0.01, np.float32)
    return State(jnp.array(table), jnp.array(squares), layers, _ADAM.init(layers))


def _logits(design: Design, layers: Any, pairs: Array) -> Array:
    """`pairs` has, for each example, the viewer's row of the table and the author's."""
    values = pairs[:, :, :EMBEDDING].reshape(len(pairs), -1)
    for weights, bias in layers[:-1]:
        values = jax.nn.relu(values @ weights + bias)
    weights, bias = layers[-1]
    deep = (values @ weights + bias)[:, 0]
    return deep + pairs[:, :, EMBEDDING].sum(axis=1) if design.is_wide else deep


@partial(jax.jit, static_argnums=0)
def predict(design: Design, state: State, rows: Array) -> Array:
    """`rows` are in blocks, each small enough for its hidden layers to stay in cache."""
    logits = jax.lax.map(lambda block: _logits(design, state.layers, state.table[block]), rows)
    return jax.nn.sigmoid(logits)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def train(design: Design, state: State, rows: Array, engaged: Array) -> State:
    """One step for each block of `rows`."""

    def loss(layers: Any, pairs: Array, truth: Array) -> Array:
        logits = _logits(design, layers, pairs)
        return optax.sigmoid_focal_loss(logits, truth, gamma=design.focus).sum()

    def step(state: State, examples: tuple[Array, Array]) -> tuple[State, None]:
        block, truth = examples
        of_layers, of_pairs = jax.grad(loss, (0, 1))(state.layers, state.table[block], truth)
        updates, adam = _ADAM.update(of_layers, state.adam)
        squares = state.squares.at[block].add(jnp.square(of_pairs).sum(axis=2))
        rates = _EMBEDDING_RATE * jax.lax.rsqrt(squares[block])
        table = state.table.at[block].add(-rates[:, :, None] * of_pairs)
        return State(table, squares, optax.apply_updates(state.layers, updates), adam), None

    trained: State = jax.lax.scan(step, state, (rows, engaged))[0]
    return trained
