import random

import numpy as np
import pytest
from engine import engine_values

import dpgpd
from dpgpd._casadi import _OPERATIONS

ca = pytest.importorskip("casadi")

POINTS = np.random.default_rng(1).normal(size=(8, 4))
UNARY = [
    ca.sin, ca.cos, ca.tanh, ca.atan, ca.asinh, ca.fabs, ca.erf, lambda v: -v, lambda v: ca.exp(-(v**2)), lambda v: ca.expm1(ca.sin(v)), lambda v: ca.log1p(v**2),
    lambda v: ca.log(2 + ca.sin(v)), lambda v: ca.sqrt(1 + v**2), lambda v: ca.tan(ca.sin(v)), lambda v: ca.asin(ca.sin(v) / 2), lambda v: ca.acos(ca.cos(v) / 2),
    lambda v: ca.sinh(ca.cos(v)), lambda v: ca.cosh(ca.sin(v)), lambda v: ca.atanh(ca.sin(v) / 2), lambda v: ca.acosh(2 + v**2),
    lambda v: ca.floor(v + 0.123), lambda v: ca.ceil(v + 0.123), lambda v: ca.sign(v + 0.123), lambda v: 1 / (2 + ca.cos(v)), lambda v: 2 * ca.sin(v),
    lambda v: ca.fmod(v, -0.7123), lambda v: ca.remainder(v, 0.7123), lambda v: ca.constpow(2 + ca.sin(v), 0.3),
]  # fmt: skip
BINARY = [
    lambda v, w: v + w, lambda v, w: v - w, lambda v, w: ca.sin(v) * w, lambda v, w: v / (2 + ca.cos(w)), lambda v, w: (2 + ca.sin(v)) ** ca.cos(w), ca.fmin, ca.fmax,
    ca.hypot, lambda v, w: ca.atan2(v, 2 + ca.sin(w)), lambda v, w: ca.copysign(v, w + 0.123), lambda v, w: ca.if_else(v < 0.123, v, w),
    lambda v, w: (v <= 0.123) + (w > 0.321), lambda v, w: ca.logic_and(v > 0.123, w > 0.321) - ca.logic_or(v > 0.123, w > 0.321),
    lambda v, w: ca.eq(ca.floor(v + 0.123), ca.floor(w + 0.123)) + 2 * ca.ne(ca.ceil(v + 0.123), ca.ceil(w + 0.123)),
]  # fmt: skip


def agrees(function, **options):
    traced = dpgpd.from_casadi(function)
    np.testing.assert_allclose(engine_values(traced, POINTS, **options), [function(x).full().ravel() for x in POINTS], rtol=1e-12, atol=1e-12)


def test_every_scalar_operation_agrees():
    x = ca.SX.sym("x", 4)
    function = ca.Function("all", [x], [ca.vertcat(*(f(x[0]) for f in UNARY), *(f(x[1], x[2]) for f in BINARY))])
    agrees(function)
    used = {function.instruction_id(k) for k in range(function.n_instructions())}
    assert {name for name in _OPERATIONS if getattr(ca, "OP_" + name) not in used} <= {"ASSIGN", "LIFT", "PRINTME", "TWICE", "ERFINV"}


def test_erfinv_is_held_to_scipy_since_casadis_own_is_off_by_1e_6():
    special, x = pytest.importorskip("scipy.special"), ca.SX.sym("x", 4)
    traced = dpgpd.from_casadi(ca.Function("f", [x], [ca.erfinv(ca.tanh(x))]))
    np.testing.assert_allclose(engine_values(traced, POINTS), special.erfinv(np.tanh(POINTS)), rtol=1e-12)


def test_no_scalar_operation_of_casadi_is_missing():
    scalar = {name[3:] for name in dir(ca) if name.startswith("OP_") and getattr(ca, name) < ca.OP_CONST}
    assert len(scalar) > 40 and scalar | {"ERFINV", "LOG1P", "EXPM1", "HYPOT", "REMAINDER"} <= set(_OPERATIONS)


@pytest.mark.parametrize("seed", [*range(5), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(5, 100))])
def test_random_functions_agree_on_the_kernels(seed):
    pick, x = random.Random(seed), ca.SX.sym("x", 4)
    values = [x[i] for i in range(4)]
    for _ in range(60):
        values.append(
            pick.choice(UNARY)(pick.choice(values[-6:])) if pick.random() < 0.5 else pick.choice(BINARY)(pick.choice(values[-6:]), pick.choice(values))
        )
    agrees(ca.Function("f", [x], [ca.vertcat(*(sum(values[4 + i :: 4]) for i in range(4)))]), backend=True)


def test_matrices_sparse_outputs_names_and_mx_keep_their_places():
    a, x = ca.MX.sym("a", 2, 3), ca.MX.sym("x", 3)
    function = ca.Function("f", [a, x], [a @ x, ca.jacobian(x[:2] * x[2], x), ca.sumsqr(x)], ["a", "x"], ["y", "slopes", "size"])
    traced = dpgpd.from_casadi(function)

    def call(v):
        return traced(np.outer(v[:2], [1, 2, 5]), x=v[1:])

    y, slopes, size = call(POINTS[0])
    assert y.shape == (2,) and slopes.tolist() == [[POINTS[0, 3], 0, POINTS[0, 1]], [0, POINTS[0, 3], POINTS[0, 2]]] and np.ndim(size) == 0
    np.testing.assert_allclose(engine_values(call, POINTS), [np.hstack([part.ravel() for part in call(v)]) for v in POINTS], rtol=1e-12)


def test_what_is_no_formula_is_refused():
    x = ca.MX.sym("x")
    flow = ca.integrator("flow", "cvodes", {"x": x, "ode": -x}, 0, 1)
    with pytest.raises(dpgpd.InputError, match="Pass the equations themselves"):
        dpgpd.from_casadi(ca.Function("step", [x], [flow(x0=x)["xf"]]))
    with pytest.raises(dpgpd.InputError, match="takes a Function"):
        dpgpd.from_casadi(x + 1)
    with pytest.raises(dpgpd.InputError, match=r"test_casadi.py:\d+: the input i0 of f has the shape \(1, 1\), and was given \(2,\)"):
        dpgpd.from_casadi(ca.Function("f", [x], [x]))([1, 2])
