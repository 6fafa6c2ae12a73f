#!/usr/bin/env python3
"""Times ordinary scientific programs in JAX.

    science.py [--device cuda|cpu] [--small] [--only NAME,...]

bench/workloads/*_programs.cc have the same programs in Muricea, on the very same data. Each
docstring gives the sizes for a GPU. Floats are f32 unless it says otherwise.

The method and the lines of JSON are those of peers.py, with `check` added: the mean of
|out[i]| * (1 + i % 7) over the first output, in row-major order. compare.py requires the two
sides to agree on it.
"""

import argparse
import itertools
import json
import math
import os
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from peers import Array, measure

# Chooses one of three sizes: for a GPU, for a CPU, and for --small.
Pick = Callable[[int, int, int], int]
# The inputs, and the function of them to time.
Program = tuple[list[Array], Callable[..., Any]]
# What a loop carries from step to step.
State = tuple[Array, ...]

SOFTENING = 1e-3


def hashed(count: int, seed: int) -> Array:
    """MurmurHash3's finaliser of each index. Unlike a generator, it is easy to repeat in C++."""
    bits = np.arange(count, dtype=np.uint32) + np.uint32(seed * 0x9E3779B9 % 2**32)
    for distance, factor in [(16, 0x85EBCA6B), (13, 0xC2B2AE35)]:
        bits ^= bits >> distance
        bits *= np.uint32(factor)
    return bits ^ (bits >> 16)


def uniform(
    shape: tuple[int, ...], seed: int, low: float = 0, high: float = 1, dtype: str = "float32"
) -> Array:
    steps = hashed(math.prod(shape), seed) >> 8
    return (low + (high - low) / 2**24 * steps).astype(dtype).reshape(shape)


def indices(count: int, seed: int, bound: int) -> Array:
    return (hashed(count, seed) % np.uint32(bound)).astype(np.int32)


def shift(u: Array, *offsets: int) -> Array:
    """The value at each point plus the offsets, or 0 outside."""
    return lax.pad(u, jnp.zeros((), u.dtype), [(-offset, offset, 0) for offset in offsets])


def nbody(pick: Pick) -> Program:
    """The softened accelerations of 16,384 bodies, from one array of differences [n, n, 3]."""
    n = pick(16384, 2048, 128)

    def accelerations(x: Array, mass: Array) -> Array:
        d = x[None] - x[:, None]
        inverse = lax.rsqrt(jnp.sum(d * d, -1) + SOFTENING)
        return jnp.sum(d * (mass * inverse * inverse * inverse)[..., None], 1)

    return [uniform((n, 3), 1), uniform((n,), 2)], accelerations


def nbody_soa(pick: Pick) -> Program:
    """The same as nbody, from an array of differences [n, n] for each component."""

    def accelerations(x: Array, mass: Array) -> Array:
        d = [x[None, :, k] - x[:, None, k] for k in range(3)]
        inverse = lax.rsqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + SOFTENING)
        w = mass * inverse * inverse * inverse
        return jnp.stack([jnp.sum(each * w, 1) for each in d], 1)

    return nbody(pick)[0], accelerations


def kmeans(pick: Pick) -> Program:
    """256 centres after one Lloyd step on 2²⁰ points of 32. A centre with no points becomes 0."""
    n, k = pick(2**20, 2**16, 2048), pick(256, 256, 16)

    def step(x: Array, centres: Array) -> Array:
        labels = lax.argmin(jnp.sum(centres * centres, 1) - 2 * (x @ centres.T), 1, np.int32)
        counts = jax.ops.segment_sum(jnp.ones(n, np.float32), labels, k)
        return jax.ops.segment_sum(x, labels, k) / jnp.maximum(counts, 1)[:, None]

    return [uniform((n, 32), 1), uniform((k, 32), 2)], step


def segment_sum(pick: Pick) -> Program:
    """2²⁴ values added into 100,000 segments, by unsorted i32 indices."""
    n, k = pick(2**24, 2**22, 4096), pick(100000, 100000, 50)
    return [uniform((n,), 1), indices(n, 2, k)], lambda v, i: jax.ops.segment_sum(v, i, k)


def segment_bincount(pick: Pick) -> Program:
    """The same as segment_sum, spelled as a bincount with weights."""
    k = pick(100000, 100000, 50)
    return segment_sum(pick)[0], lambda v, i: jnp.bincount(i, v, length=k)


def spmv_coo(pick: Pick) -> Program:
    """A sparse matrix times a vector: 2²⁰ rows in order, each with 16 entries in random columns."""
    n = pick(2**20, 2**18, 256)
    entries = 16 * n
    rows = np.arange(entries, dtype=np.int32) // 16

    def product(values: Array, rows: Array, columns: Array, x: Array) -> Array:
        return jax.ops.segment_sum(values * x[columns], rows, n)

    return [uniform((entries,), 1), rows, indices(entries, 2, n), uniform((n,), 3)], product


def sort(pick: Pick) -> Program:
    """2²² values in ascending order."""
    return [uniform((pick(2**22, 2**18, 4096),), 1)], jnp.sort


def top_k(pick: Pick) -> Program:
    """The 100 largest of 2²⁴ values, in descending order, and their indices."""
    return [uniform((pick(2**24, 2**23, 4096),), 1)], lambda x: lax.top_k(x, 100)


def cumsum(pick: Pick) -> Program:
    """The running sum of 2²⁶ values."""
    return [uniform((pick(2**26, 2**23, 4096),), 1)], jnp.cumsum


def bmm4x4(pick: Pick) -> Program:
    """2²⁰ products of two 4 × 4 matrices, as one batched matmul."""
    shape = (pick(2**20, 2**17, 256), 4, 4)
    return [uniform(shape, 1), uniform(shape, 2)], jnp.matmul


def permute4d(pick: Pick) -> Program:
    """A row-major copy of [64, 96, 80, 128], with its axes in the order (3, 1, 0, 2)."""
    shape = (pick(64, 32, 4), pick(96, 48, 6), pick(80, 40, 5), pick(128, 128, 8))
    return [uniform(shape, 1)], lambda x: x.transpose(3, 1, 0, 2)


def col_mean_var(pick: Pick) -> Program:
    """The mean and the variance of each column of 2²⁰ × 64, stacked."""
    return [uniform((pick(2**20, 2**18, 512), 64), 1)], lambda x: jnp.stack([x.mean(0), x.var(0)])


def wave3d(pick: Pick) -> Program:
    """100 leapfrog steps of the wave equation on 256³, from rest, with a speed that varies."""
    n, steps = pick(256, 96, 16), pick(100, 40, 10)
    neighbours = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)]

    def field(start: Array, speed: Array) -> Array:
        def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            u, old = state
            first, *others = (shift(u, *offsets) for offsets in neighbours)
            return 2 * u - old + speed * (sum(others, first) - 6 * u), u

        # Two steps at a time spare XLA a copy, when the two fields change places.
        return lax.fori_loop(0, steps, step, (start, start), unroll=2)[0]

    return [uniform((n, n, n), 1, -1, 1), uniform((n, n, n), 2, 0.05, 0.25)], field


def cg_step(state: State) -> State:
    x, r, p, rr = state
    ap = 4 * p - shift(p, 0, 1) - shift(p, 0, -1) - shift(p, 1, 0) - shift(p, -1, 0)
    alpha = rr / jnp.sum(p * ap)
    next_r = r - alpha * ap
    next_rr = jnp.sum(next_r * next_r)
    return x + alpha * p, next_r, next_r + next_rr / rr * p, next_rr


def cg_poisson(pick: Pick) -> Program:
    """200 steps of conjugate gradients from 0, for the five-point Laplacian on 2048², in f64."""
    n, steps = pick(2048, 256, 48), pick(200, 200, 20)

    def solution(b: Array) -> Array:
        start = (jnp.zeros_like(b), b, b, jnp.sum(b * b))
        return lax.fori_loop(0, steps, lambda _, state: cg_step(state), start)[0]

    return [uniform((n, n), 1, -1, 1, "float64")], solution


def jacobian(pick: Pick) -> Program:
    """The Jacobian [20000, 30] of the residuals of a fit of ten Gaussian peaks, in f64."""
    n = pick(20000, 20000, 50)

    def residuals(p: Array, t: Array, y: Array) -> Array:
        height, centre, width = p.reshape(3, 10)
        return jnp.sum(height * jnp.exp(-0.5 * ((t[:, None] - centre) / width) ** 2), 1) - y

    data = [uniform((n,), seed, dtype="float64") for seed in (2, 3)]
    return [uniform((30,), 1, 0.1, 1, "float64"), *data], jax.jacfwd(residuals)


def per_sample_grad(pick: Pick) -> Program:
    """Each of 256 samples' own gradient of its cross-entropy, in a 196-128-64-10 tanh network."""
    n = pick(256, 256, 4)
    widths = [pick(196, 196, 7), pick(128, 128, 6), pick(64, 64, 5), 10]
    shapes = [shape for a, b in itertools.pairwise(widths) for shape in ((a, b), (b,))]

    def loss(p: tuple[Array, ...], x: Array, label: Array) -> Array:
        h = jnp.tanh(jnp.tanh(x @ p[0] + p[1]) @ p[2] + p[3])
        return -jax.nn.log_softmax(h @ p[4] + p[5])[label]

    def gradients(x: Array, labels: Array, *p: Array) -> Any:
        return jax.vmap(jax.grad(loss), (None, 0, 0))(p, x, labels)

    weights = [uniform(shape, 3 + i, -0.1, 0.1) for i, shape in enumerate(shapes)]
    return [uniform((n, widths[0]), 1, -1, 1), indices(n, 2, 10), *weights], gradients


def lstm(pick: Pick) -> Program:
    """The last h of an LSTM that is 256 wide, after 256 steps of a batch of 64."""
    steps, batch, width = pick(256, 64, 8), pick(64, 32, 4), pick(256, 256, 16)

    def last_h(x: Array, by_input: Array, by_state: Array, bias: Array) -> Array:
        def step(state: tuple[Array, Array], terms: Array) -> tuple[tuple[Array, Array], None]:
            i, f, g, o = jnp.split(terms + state[0] @ by_state, 4, 1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

        nothing = jnp.zeros((batch, width), "float32")
        return lax.scan(step, (nothing, nothing), x @ by_input + bias)[0][0]

    shapes = [(width, 4 * width), (width, 4 * width), (4 * width,)]
    weights = [uniform(shape, 2 + i, -0.06, 0.06) for i, shape in enumerate(shapes)]
    return [uniform((steps, batch, width), 1, -1, 1), *weights], last_h


def cg_while(pick: Pick) -> Program:
    """The same on 128², until the residual is 1e-8 of b; and the number of steps."""
    n = pick(128, 128, 16)

    def solution(b: Array) -> State:
        bb = jnp.sum(b * b)
        state, count = lax.while_loop(
            lambda both: both[0][3] > 1e-16 * bb,
            lambda both: (cg_step(both[0]), both[1] + 1),
            ((jnp.zeros_like(b), b, b, bb), 0),
        )
        return state[0], count

    return [uniform((n, n), 1, -1, 1, "float64")], solution


def trajectory(pick: Pick) -> Program:
    """The angles of 1024 pendulums after each of 2000 symplectic Euler steps from rest."""
    n, steps = pick(1024, 1024, 16), pick(2000, 2000, 50)

    def step(state: State, _: None) -> tuple[State, Array]:
        v = state[1] - 0.01 * jnp.sin(state[0])
        x = state[0] + 0.01 * v
        return (x, v), x

    def angles(x: Array) -> Array:
        return lax.scan(step, (x, jnp.zeros_like(x)), length=steps)[1]

    return [uniform((n,), 1, -1, 1)], angles


def mandelbrot(pick: Pick) -> Program:
    """How many of 256 steps each point of a 2048² grid begins within radius 2, as i32."""
    n, steps = pick(2048, 384, 64), pick(256, 256, 32)

    def counts(cx: Array, cy: Array) -> Array:
        def step(_: int, state: State) -> State:
            x, y, count = state
            inside = x * x + y * y <= 4
            return (
                jnp.where(inside, x * x - y * y + cx[None], x),
                jnp.where(inside, 2 * x * y + cy[:, None], y),
                count + inside.astype(np.int32),
            )

        zero = jnp.zeros((n, n), np.float32)
        return lax.fori_loop(0, steps, step, (zero, zero, jnp.zeros((n, n), np.int32)))[2]

    return [(first + 3 * np.arange(n) / n).astype(np.float32) for first in (-2, -1.5)], counts


def rk4_grad(pick: Pick) -> Program:
    """The gradient, for Lorenz's three parameters, of the mean squared norm of 65,536 systems
    after 200 Runge-Kutta steps, in f64."""
    n, steps, h = pick(65536, 4096, 64), pick(200, 200, 20), 0.002

    def moved(s: State, by: float, k: State) -> State:
        return tuple(a + by * b for a, b in zip(s, k, strict=True))

    def loss(x: Array, p: Array) -> Array:
        p0, p1, p2 = p

        def slope(s: State) -> State:
            return p0 * (s[1] - s[0]), s[0] * (p1 - s[2]) - s[1], s[0] * s[1] - p2 * s[2]

        def step(s: State, _: None) -> tuple[State, None]:
            k1 = slope(s)
            k2 = slope(moved(s, h / 2, k1))
            k3 = slope(moved(s, h / 2, k2))
            k4 = slope(moved(s, h, k3))
            return moved(moved(moved(moved(s, h / 6, k1), h / 3, k2), h / 3, k3), h / 6, k4), None

        s = lax.scan(jax.checkpoint(step), tuple(x), length=steps)[0]
        return jnp.mean(s[0] * s[0] + s[1] * s[1] + s[2] * s[2])

    return [uniform((3, n), 1, -10, 10, "float64"), np.array([10, 28, 8 / 3])], jax.grad(loss, 1)


def mc_grad(pick: Pick) -> Program:
    """The price, delta and vega of an Asian call under local volatility, by reverse mode through
    2²⁰ paths of 252 steps. Each side draws its own normals."""
    n, steps = pick(2**20, 2**16, 2**16), pick(252, 32, 12)
    dt = 1 / steps

    def price(first: Array, sigma: Array) -> Array:
        def step(state: State, key: Array) -> tuple[State, None]:
            vol = sigma * jnp.sqrt(100 / state[0])
            noise = vol * math.sqrt(dt) * jax.random.normal(key, (n,), np.float32)
            new = state[0] * jnp.exp((0.05 - 0.5 * vol * vol) * dt + noise)
            return (new, state[1] + new), None

        start = (jnp.full(n, first), jnp.zeros(n, np.float32))
        total = lax.scan(step, start, jax.random.split(jax.random.key(1), steps))[0][1]
        return math.exp(-0.05) * jnp.mean(jnp.maximum(total * dt - 100, 0))

    def with_slopes(first: Array, sigma: Array) -> Array:
        value, slopes = jax.value_and_grad(price, (0, 1))(first, sigma)
        return jnp.stack([value, *slopes])

    return [np.float32(100), np.float32(0.2)], with_slopes


PROGRAMS = {
    program.__name__: program
    for program in (
        *(nbody, nbody_soa, kmeans, segment_sum, segment_bincount, spmv_coo, sort, top_k),
        *(cumsum, bmm4x4, permute4d, col_mean_var, wave3d, cg_poisson, cg_while),
        *(trajectory, mandelbrot, rk4_grad, mc_grad),
        *(jacobian, per_sample_grad, lstm),
    )
}


def checksum(output: Array) -> float:
    values = np.abs(np.asarray(output)).ravel()
    total = sum((1 + i) * values[i::7].sum(dtype=np.float64) for i in range(7))
    return float(total / values.size)


def timings(program: Program, device: str) -> dict[str, float]:
    inputs = jax.block_until_ready(jax.device_put(program[0], jax.devices(device)[0]))
    function = jax.jit(program[1])
    ms, first_ms = measure(lambda: function(*inputs), jax.block_until_ready)
    check = checksum(jax.tree.leaves(function(*inputs))[0])
    return {"ms": round(ms, 4), "first_ms": round(first_ms, 4), "check": float(f"{check:.9g}")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--small", action="store_true", help="small sizes, for a quick check")
    parser.add_argument("--only", default=",".join(PROGRAMS))
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")

    def pick(on_gpu: int, on_cpu: int, small: int) -> int:
        return small if options.small else on_cpu if options.device == "cpu" else on_gpu

    failed = False
    for name in options.only.split(","):
        row: dict[str, Any] = {"workload": name, "peer": "jax", "device": options.device}
        try:
            row |= timings(PROGRAMS[name](pick), options.device)
        except Exception as error:  # one failure must not hide the other rows
            row["error"] = repr(error)[:200]
            failed = True
        print(json.dumps(row), flush=True)
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
