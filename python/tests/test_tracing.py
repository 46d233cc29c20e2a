"""A traced function, as the command computes it, equals the same function on numbers."""

import copy
import math
import random

import numpy as np
import pytest
from engine import engine_values, flat

import dpgpd

POINTS = np.random.default_rng(0).normal(size=(6, 4))
A = np.array([[2.0, -1, 0, 0.5], [0, 1, 0.25, 0], [1, 0, 3, -1], [0.5, 0.5, 0, 2]])


def agrees(function, points=POINTS, **options):
    wanted = [flat(function(x.copy())) for x in points]
    np.testing.assert_allclose(engine_values(function, points, **options), wanted, rtol=1e-12, atol=1e-12)


def cart_pole(x):
    _, angle, speed, spin = x
    mass = np.array([[1.1, 0.05 * np.cos(angle)], [0.05 * np.cos(angle), 0.03]])
    force = np.array([speed + 0.05 * spin**2 * np.sin(angle), 0.49 * np.sin(angle)], dtype=float)
    return np.concatenate([x[2:], np.linalg.solve(mass, force)])


def fills_arrays(x):
    x = np.asarray(x, dtype=np.float64)
    rate, turn, like = np.zeros(4), np.eye(2), np.zeros_like(x, dtype=float)
    rate[0], rate[1:3] = x[1], -x[:2]
    rate[3] += x[0] * x[1]
    rate *= 2
    turn[0, 1] = x[2]
    like[::2] = turn @ x[:2]
    like[like < 0] = 0.5
    total = copy.deepcopy(x)[0]
    total += 1
    given, force = np.array(A, like=x), np.array([0, -9.81])
    given[0, 0] = x[3]
    force += x[:2]
    return given, force, rate, like, total, x[0], np.full(2, 3.0) * x[1], np.ones((2, 2)).sum() * x[0], np.linalg.inv(np.eye(2) * 2) @ x[:2]


def compares_in_plain_arrays(x):
    y = np.array([0.5, x[0], x[1] * 2])
    return np.sin(y), np.clip(y, -0.3, 0.4), np.maximum(y, 0), np.where(y > 0, y, -2 * y), y.max(), np.sign(y), np.interp(y, [-1, 1], [2, 5])


def conditions(x):
    a, b = x[0] > 0, x[1] <= 0.1
    counted = np.sum(x > 0), (x > 0).mean(), a * 1.0 + b, (x > 0).astype(float) + (x < 1), np.count_nonzero(x > 0), sum(x > 0), np.cumsum(x > 0)
    return *counted, a + b, a * b, a & ~b, a | b, a ^ b, np.any(x > 1), np.all(x > -1), (x > 0).any(), np.logical_xor(x[0], b), np.select([a, b], [x[2], 1], -1)


class Arm:
    def __init__(self, x):
        self.x = x

    def rates(self):
        rates, on = np.zeros(2), np.ones(2)[0] > 0
        rates[0], rates[1] = self.x[1] * ~on, self.x[0] * (on + on)
        return rates


def reads_dicts_and_closures(x):
    def row(i):
        picked = np.zeros(2)
        picked[i] = x[i]
        return picked

    def first(state):
        picked = np.ones(2)
        picked[0] = state["x"]
        return picked

    return row(0), row(1), first({"x": x[2]}), Arm(x).rates(), x[0] if np.isscalar(x[0]) else 0


CASES = {
    "methods, dicts and closures": reads_dicts_and_closures,
    "wide products": lambda x: (np.vstack([A, A * x]) @ x, x @ np.hstack([A, A]), np.dot(A, x > 0), (A * x) @ A, (A * x) @ np.arange(4)),
    "signed zeros": lambda x: (np.copysign(x, -0.0), np.copysign(x, 0.0), np.arctan2(-0.0, -abs(x))),
    "lists of values": lambda x: (np.max([x[0], 0]), np.clip([x[0], 2], 0, 1), np.any([x[0] > 0, x[1] > 0]), np.linalg.solve([[2, 0], [x[0], 1]], [1, x[1]])),
    "cart-pole": cart_pole,
    "filled arrays": fills_arrays,
    "np.array of values": compares_in_plain_arrays,
    "conditions": conditions,
    "products": lambda x: (A @ x, x @ A, x @ A @ x, A.dot(x), x.dot(x), np.outer(x, x[:2]), np.cross(x[:3], x[1:]), np.einsum("ij,j->i", A, x), np.inner(x, x)),
    "shapes": lambda x: (np.stack([x, -x]).T, np.vstack([x, A])[:2, 1:], x[::-1], x[[3, 0]], np.roll(x, 1), np.r_[x[0], 1, x[2:]], np.append(x, x[0]), np.tile(x[:1], 2)),
    "more shapes": lambda x: (np.diag(x), np.block([[x[0], 1], [0, x[1]]]), np.column_stack([x, x]), np.kron(x[:2], x[2:]), x.reshape(2, 2).trace(), np.split(x, 2)[1]),
    "reductions": lambda x: (x.sum(), np.prod(x), x.mean(), np.std(x), np.min(x), np.diff(x), np.cumprod(x), np.argmax(x), x.argmin(), (A * x).sum(axis=0), np.ptp(x)),
    "norms": lambda x: (*(np.linalg.norm(x, order) for order in (None, 1, 3, np.inf, -np.inf)), np.linalg.norm(A * x), np.linalg.norm(A * x, axis=1, keepdims=True)),
    "solving": lambda x: (np.linalg.solve(A, x), np.linalg.solve(A + np.diag(x**2), A[:, :2]), np.linalg.inv(A + np.diag(x**2)), np.linalg.det(A * x)),
    "pivoting": lambda x: np.linalg.solve(np.array([[0 * x[0], 1 + x[1] ** 2], [2 + np.sin(x[2]), x[3]]]), x[:2]),
    "tables": lambda x: (np.interp(x, [-1, 0, 2], [3, 1, 4]), np.interp(0.3, [0, 1], x[:2]), np.interp(x, [-0.5, 0.5], [1, 2], left=-1, right=x[0]), np.polyval([1, -2, 3], x)),
    "rounding": lambda x: (np.round(x, 1), round(x[0]), np.trunc(3 * x), x // 0.3, x % 0.7, np.fmod(x, -0.7), (3 * x).astype(int), np.ceil(x), x.clip(0), np.clip(x, None, x[0])),
    "order of operations": lambda x: (x[0] - (x[1] - x[2]), x[0] / (x[1] * x[2]), -(x[0] ** 2), (-x[0]) ** 2, x[0] - -2 * x[1], (2 ** x[0]) ** x[1], 2 ** -x[0], x[0] - (-x[1] + 1)),
    "others": lambda x: (np.deg2rad(x), np.heaviside(x, 0.5), np.sinc(x), np.logaddexp(x, 400 * x[0]), np.exp2(x), np.copysign(x, x[0]), np.cbrt(x), np.isfinite(x)),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_function_is_traced_unchanged(name):
    agrees(CASES[name])


def test_scipy_takes_the_constants_of_a_traced_function():
    linalg = pytest.importorskip("scipy.linalg")
    agrees(lambda x: (linalg.solve_continuous_are(A, np.eye(4), np.eye(4), np.eye(4)) @ x, linalg.expm(A / 9 + np.eye(4)) @ x, linalg.inv(2 * np.eye(4)) @ x))


def test_scipy_functions_are_traced():
    special = pytest.importorskip("scipy.special")
    agrees(lambda x: (special.erf(x), special.erfc(x), special.expit(x), special.ndtr(x), special.erfinv(np.tanh(x)), special.logit(special.expit(x))))


# Each keeps values near 1, so that rounding is not amplified past the tolerance.
UNARY = [
    np.sin, np.cos, np.tanh, np.arctan, np.arcsinh, np.abs, np.negative, lambda v: np.exp(-(v**2)), lambda v: np.expm1(np.sin(v)),
    lambda v: np.log1p(v**2), lambda v: np.sqrt(1 + v**2), lambda v: np.tan(np.sin(v)), lambda v: np.arcsin(np.sin(v) / 2), lambda v: np.arccos(np.cos(v) / 2),
    lambda v: np.sinh(np.cos(v)), lambda v: np.cosh(np.sin(v)), lambda v: np.arctanh(np.sin(v) / 2), lambda v: np.arccosh(2 + v**2), lambda v: np.log10(2 + np.sin(v)),
    lambda v: np.log2(2 + np.cos(v)), lambda v: np.clip(v, -0.5, 0.7), lambda v: v[::-1], lambda v: A @ v / 3, lambda v: np.interp(v, [-2, -0.3, 0.1, 3], [1, 0, -1, 2]),
    lambda v: v / (1 + np.linalg.norm(v)), lambda v: np.array([v[1], 0.5, v[0] * np.cos(v[3]), v.mean()]), lambda v: np.stack([v[:2], v[2:]], axis=1).ravel(),
]  # fmt: skip
BINARY = [
    np.add, np.subtract, np.minimum, np.maximum, np.hypot, lambda v, w: np.sin(v) * w, lambda v, w: v / (2 + np.cos(w)), lambda v, w: (2 + np.sin(v)) ** np.cos(w),
    lambda v, w: np.arctan2(v, 2 + np.sin(w)), lambda v, w: np.where(v > 0.123, v, w), lambda v, w: np.linalg.solve(5 * np.eye(4) + np.outer(np.sin(v), np.cos(w)), w),
]  # fmt: skip


def random_function(seed):
    def function(x):
        pick, values = random.Random(seed), [x]
        for _ in range(25):
            recent = values[-3:]
            values.append(pick.choice(UNARY)(pick.choice(recent)) if pick.random() < 0.55 else pick.choice(BINARY)(values[-1], pick.choice(values)))
        return values[-1] + values[-2] + values[-3]

    return function


@pytest.mark.parametrize("seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 100))])
def test_random_functions_agree_on_the_kernels(seed):
    agrees(random_function(seed), backend=True)


def branches(x):
    if x[0] > 0:
        return x
    return -x


def accumulates(x):
    force = A[0, :2].copy()
    force += x[:2]


def steps_in_place(x):
    x[:2] += 0.1 * x[2:]


def gust():
    return np.random.rayleigh()


GENERATOR = np.random.default_rng(0)


class Noisy:
    def __init__(self):
        self.np_random = np.random.default_rng(0)

    def step(self, x):
        gust = self.np_random.standard_normal(4)
        return x + gust


@pytest.mark.parametrize(
    ("function", "line", "advice"),
    [
        (branches, "if x[0] > 0:", "np.where(condition, a, b)"),
        (steps_in_place, "x[:2] +=", "x.copy()"),
        (lambda x: x + np.random.normal(0, 1), "np.random.normal", "problem.noise"),
        (lambda x: x + random.gauss(0, 1), "random.gauss", "problem.noise"),
        (lambda x: x + gust(), "np.random.rayleigh()", "problem.noise"),
        (lambda x: np.matrix(A) * x[0], "np.matrix(A)", "np.asarray(A), and @"),
        (lambda x: A.copy().__setitem__((0, 0), x[0]), "x[0]", "like=x"),
        (accumulates, "force += x[:2]", "a = a + b"),
        (lambda x: max(x[0], 0), "max(x[0], 0)", "np.maximum"),
        (lambda x: math.sin(x[0]), "math.sin(x[0])", "np.sin for math.sin"),
        (lambda x: [1, 2][int(x[0])], "int(x[0])", "problem.param"),
        (lambda x: np.sort(x), "np.sort(x)", "np.sort cannot be traced"),
        (lambda x: np.linalg.eigvals(A * x), "eigvals(A * x)", "eigvals cannot be traced"),
        (lambda x: np.nextafter(x, 1), "np.nextafter(x, 1)", "no function nextafter"),
        (lambda x: x[x > 0], "x[x > 0]", "np.where"),
        (lambda x: x[0] ^ 2, "x[0] ^ 2", "write **"),
        (lambda x: x[0] * 1j, "1j", "real numbers"),
        (lambda x: np.nan_to_num(x), "np.nan_to_num(x)", "diverged"),
    ],
)
def test_what_cannot_be_traced_is_refused_at_its_line(function, line, advice):
    x = dpgpd.Problem(discount=0.9).state("x", 4, init=0)
    with pytest.raises(dpgpd.TraceError) as refused:
        function(x)
    where, source = str(refused.value).split("\n")
    assert where.startswith("test_tracing.py:") and advice in where and line in source


@pytest.mark.parametrize("function", [Noisy().step, lambda x: x + GENERATOR.normal(size=4)])
def test_a_generator_in_a_traced_function_still_works_and_is_warned_of(function):
    x = dpgpd.Problem(discount=0.9).state("x", 4, init=0)
    with pytest.warns(UserWarning, match="problem.noise"):
        assert all(abs(element.args[1]) < 5 for element in function(x))


def test_parts_that_differ_in_size_are_refused_unless_they_hold_one_value():
    x = dpgpd.Problem(discount=0.9).state("x", 4, init=0)
    assert np.array([x[0], x[1:2], np.where(True, 1.0, 2.0)]).tolist()[2] == 1
    with pytest.raises(dpgpd.TraceError, match="np.hstack"):
        np.array([x[0], x[1:]])


def test_a_variable_with_no_size_is_a_scalar_or_a_vector_of_one():
    def plant(u):
        column = A[:, :1]
        return flat((column @ u, column.dot(u), np.concatenate([[1], u]), np.clip(u, -1, 1)[0], u[0], np.sum(u**2)))

    p = dpgpd.Problem(discount=1, horizon=2)
    p.next(p.state("y", 13, init=0), plant(p.action("u")))
    p.minimize(0)
    p.policy(base=1.5)
    assert p.episodes(1)["y"][0, 1].tolist() == plant(np.array([1.5])).tolist()


def test_a_traced_index_reads_a_param():
    p = dpgpd.Problem(discount=1, horizon=3)
    table, x = p.param("table", np.arange(12.0).reshape(4, 3)), p.state("x", 9, init=0)
    p.action("u")
    p.next(x, [table[p.t, 1], table[p.t + 1], table[:2][:, p.t], table[0][p.t + np.array([0, 1])], table[p.t][2]])
    p.minimize(0)
    p.policy(base=0)
    assert p.episodes(2)["x"][0, 2].tolist() == [4, 6, 7, 8, 1, 4, 1, 2, 5]


def test_numpy_is_as_it_was_for_other_code_and_after_solving():
    def drift(x, noisy):
        return x + np.random.normal() if noisy else x + 1

    before = np.array, np.zeros, type(np)
    p = dpgpd.Problem(discount=0.9)
    x = p.state("x", 2, init=0)
    for plain in np.array([1.0, 2]), np.zeros(2), np.eye(2), np.asarray([1.5]):  # this function holds a value, but was given none
        assert type(plain) is np.ndarray and plain.dtype == float
    assert 0 <= np.random.uniform() < 1 and drift(x, noisy=False).shape == (2,)
    assert (vars(np)["array"], np.zeros) == before[:2]
    p.next(x, x)
    p.action("u")
    p.minimize(0)
    p.policy(base=0)
    p.evaluate(episodes=2)
    assert (np.array, np.zeros, type(np)) == before
