"""A CasADi function as one that takes traced values."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._errors import InputError
from ._trace import Scalar, as_array, bad_input, operation, ufuncs
from ._trace.values import is_constant, plain

# By CasADi's name for an operation, less its "OP_". Its conditions are numbers, which NumPy's are not.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "ASSIGN": lambda x: x, "LIFT": lambda x, _: x, "PRINTME": lambda x, _: x,
    "ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide, "NEG": np.negative, "POW": np.power, "CONSTPOW": np.power,
    "SQ": np.square, "TWICE": lambda x: 2 * x, "INV": np.reciprocal, "SQRT": np.sqrt, "HYPOT": np.hypot,
    "EXP": np.exp, "EXPM1": np.expm1, "LOG": np.log, "LOG1P": np.log1p,
    "SIN": np.sin, "COS": np.cos, "TAN": np.tan, "ASIN": np.arcsin, "ACOS": np.arccos, "ATAN": np.arctan, "ATAN2": np.arctan2,
    "SINH": np.sinh, "COSH": np.cosh, "TANH": np.tanh, "ASINH": np.arcsinh, "ACOSH": np.arccosh, "ATANH": np.arctanh,
    "FLOOR": np.floor, "CEIL": np.ceil, "FMOD": np.fmod, "FABS": np.abs, "SIGN": np.sign, "COPYSIGN": np.copysign, "FMIN": np.fmin, "FMAX": np.fmax,
    "IF_ELSE_ZERO": lambda condition, x: ufuncs.where(condition, x, 0.0),
    **{
        name: functools.partial(operation, op)
        for name, op in {
            "ERF": "erf", "ERFINV": "erfinv", "REMAINDER": "remainder",
            "LT": "<", "LE": "<=", "EQ": "==", "NE": "!=", "NOT": "not", "AND": "and", "OR": "or",
        }.items()
    },
}  # fmt: skip


def from_casadi(function: Any) -> Callable[..., Any]:
    """Make a CasADi Function callable on a problem's values, by position or by the names of its inputs.

    It returns an array for each output: a column becomes a vector, and a 1-by-1 a scalar. On plain numbers it calls CasADi.
    """
    import casadi

    if not isinstance(function, casadi.Function):
        raise InputError(f'from_casadi takes a Function, such as casadi.Function("f", [x, u], [xdot]), and not {type(function).__name__}')
    scalar = _expanded(function)
    names = function.name_in()

    def call(*given: Any, **named: Any) -> Any:
        if len(given) > len(names) or set(named) != set(names[len(given) :]):
            raise bad_input(f"{function.name()} takes the inputs {', '.join(names)}")
        inputs = [_shaped(value, function, i) for i, value in enumerate([*given, *(named[name] for name in names[len(given) :])])]
        if is_constant(inputs):
            matrices = [output.full() for output in function.call([casadi.DM(matrix.astype(float)) for matrix in inputs])]
        else:
            nonzeros = _evaluate(scalar, [matrix.ravel("F")[function.sparsity_in(i).find()] for i, matrix in enumerate(inputs)])
            matrices = [_dense(values, function.sparsity_out(i)) for i, values in enumerate(nonzeros)]
        outputs = tuple(matrix[0, 0] if matrix.size == 1 else matrix[:, 0] if matrix.shape[1] == 1 else matrix for matrix in matrices)
        return outputs[0] if len(outputs) == 1 else outputs

    return call


def _expanded(function: Any) -> Any:
    if function.has_free():
        raise InputError(f"{function.name()} reads symbols that are not among its inputs: {', '.join(function.get_free())}")
    refusal = InputError(
        f"{function.name()} calls something that is no formula, such as an integrator, a rootfinder, an interpolant or MX's solve or inv. "
        "Pass the equations themselves to rate or zero, write a table with np.interp, and solve with SX"
    )
    try:
        scalar = function if function.is_a("SXFunction") else function.expand()
    except RuntimeError as error:
        raise refusal from error
    if not {_names()[scalar.instruction_id(k)] for k in range(scalar.n_instructions())} <= {*_OPERATIONS, "INPUT", "OUTPUT", "CONST"}:
        raise refusal
    return scalar


@functools.cache
def _names() -> dict[int, str]:
    import casadi

    return {getattr(casadi, name): name.removeprefix("OP_") for name in dir(casadi) if name.startswith("OP_")}


def _shaped(value: Any, function: Any, i: int) -> Any:
    matrix, shape = plain(value), function.size_in(i)
    if matrix.shape != shape and (matrix.size != shape[0] * shape[1] or min(shape) > 1):
        raise bad_input(f"the input {function.name_in(i)} of {function.name()} has the shape {shape}, and was given {matrix.shape}")
    return matrix.reshape(shape)


def _dense(nonzeros: list[Any], sparsity: Any) -> Any:
    elements: list[Any] = [0.0] * sparsity.numel()
    for place, value in zip(sparsity.find(), nonzeros, strict=True):
        elements[place] = value
    return as_array(elements).reshape(sparsity.shape, order="F")


def _evaluate(function: Any, inputs: list[Any]) -> list[list[Any]]:
    """Run a function's instructions on the nonzeros of its inputs."""
    outputs: list[list[Any]] = [[0.0] * function.nnz_out(i) for i in range(function.n_out())]
    slots: dict[int, Any] = {}
    for k in range(function.n_instructions()):
        code, reads, writes = function.instruction_id(k), function.instruction_input(k), function.instruction_output(k)
        name = _names()[code]
        if name == "OUTPUT":
            outputs[writes[0]][writes[1]] = slots[reads[0]]
        elif name == "INPUT":
            slots[writes[0]] = inputs[reads[0]][reads[1]] * 1.0
        elif name == "CONST":
            slots[writes[0]] = function.instruction_constant(k)
        else:
            result = slots[writes[0]] = _OPERATIONS[name](*(slots[slot] for slot in reads))
            if isinstance(result, Scalar):
                result.boolean = False
    return outputs
