"""Spells traced values in the problem's language. What is read twice, or is long, becomes a let."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ._trace import Scalar, Site, bad_input, refusal
from ._trace.values import DRAWS

_MOST_TERMS = 16  # in one expression, which keeps it near a line long
_RESERVED = {"and", "or", "not", "t", "pi", "inf", "horizon", "dt", "obs"}
_ASSIGNED = re.compile(r"([A-Za-z][A-Za-z0-9_]{0,31})(\[[^=]*\])?\s*[-+*/]?=[^=]")

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(9)
_INFIX = {"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "@": _PRODUCT} | dict.fromkeys(
    ("<", "<=", ">", ">=", "==", "!="), _COMPARISON
)


@dataclass(eq=False)
class _Term:
    """One of all the Scalars that compute the same thing."""

    scalar: Scalar
    args: tuple[Any, ...]
    readers: int = 0
    inside_line: bool = False  # its own line reads it, so it is not what that line assigns
    name: str = ""
    text: str = field(default="", repr=False)
    binding: int = _ATOM


def number(value: float) -> str:
    if math.isnan(value):
        return "(0/0)"
    return repr(value) if value == 0 and math.copysign(1, value) < 0 else repr(value).removesuffix(".0")


class Formulas:
    """The text of some values, which share their lets."""

    def __init__(self, values: Iterable[Scalar], taken: Iterable[str], owner: object) -> None:
        self._owner = owner
        self._terms: dict[int, _Term] = {}
        self._distinct: dict[tuple[Any, ...], _Term] = {}
        for value in values:
            self._gather(value).readers += 1
            _refuse_shared_draws(value)
        lets = self._choose_lets()
        _name(lets, {*taken, *_RESERVED})
        self.lets: list[tuple[str, str, Site]] = []
        for term in self._distinct.values():
            term.text, term.binding = _spell(term)
            if term.name:
                self.lets.append((term.name, term.text, term.scalar.site))
                term.text, term.binding = term.name, _ATOM

    def text(self, value: Scalar) -> str:
        return self._terms[id(value)].text

    def items(self, value: Scalar) -> list[str]:
        """The text of each item, for a list that is written in place."""
        term = self._terms[id(value)]
        return [_operand(arg) for arg in term.args] if value.op == "list" and not term.name else []

    def _gather(self, value: Scalar) -> _Term:
        waiting = [value]  # a graph may be far deeper than Python's stack
        while waiting:
            scalar = waiting[-1]
            unseen = [arg for arg in scalar.args if isinstance(arg, Scalar) and id(arg) not in self._terms]
            if unseen:
                waiting += reversed(unseen)
            elif id(waiting.pop()) not in self._terms:
                self._terms[id(scalar)] = self._term_of(scalar)
        return self._terms[id(value)]

    def _term_of(self, scalar: Scalar) -> _Term:
        if scalar.op == "name" and scalar.owner != self._owner:
            raise bad_input(f"{scalar!r} belongs to another Problem, perhaps from an earlier run of a cell. Make it again on this one", scalar.site)
        args = tuple(self._terms[id(arg)] if isinstance(arg, Scalar) else arg for arg in scalar.args)
        key = (scalar.op, id(scalar) if scalar.op in DRAWS else 0, *(arg or repr(arg) for arg in args))  # as numbers, the two zeros are equal
        if key not in self._distinct:
            self._distinct[key] = _Term(scalar, args)
            for arg in args:
                if type(arg) is _Term:
                    arg.readers += 1
                    arg.inside_line |= arg.scalar.site == scalar.site
        return self._distinct[key]

    def _choose_lets(self) -> list[_Term]:
        lets = []
        sizes: dict[_Term, int] = {}
        for term in self._distinct.values():
            size = 1 if term.scalar.op == "name" else sum(sizes[arg] if type(arg) is _Term else 1 for arg in term.args) + (len(term.args) == 1)
            is_element = term.scalar.op == "index" and size <= len(term.args) and all(type(arg) is float for arg in term.args[1:])
            shared = term.readers > 1 and term.scalar.op != "name" and not is_element
            is_table = term.scalar.op == "list" and all(type(arg) is _Term and arg.scalar.op == "list" for arg in term.args)
            long = size > _MOST_TERMS and (term.scalar.op != "list" or is_table)
            if (shared or long) and not term.scalar.random:  # a draw cannot stand in a let
                lets.append(term)
                size = 1
            sizes[term] = size
        return lets


def spell_draw(value: Scalar) -> str:
    """The text of a draw that stands outside any problem, as in `set`."""
    if not value.random or not all(term.random for term in _operations(value)):
        raise bad_input("a value here is numbers or a draw of numbers, such as dpgpd.uniform(0.8, 1.2); write any other formula as a string")
    return Formulas([value], (), None).text(value)


def _operations(value: Scalar) -> list[Scalar]:
    return [value, *(x for arg in value.args if isinstance(arg, Scalar) for x in _operations(arg))]


def _refuse_shared_draws(value: Scalar) -> None:
    seen, waiting = set(), [value]
    while waiting:
        scalar = waiting.pop()
        if isinstance(scalar, Scalar) and scalar.random:
            if id(scalar) in seen:
                advice = 'To share it, name it with problem.noise, with per="episode" for an init; for two draws, call the function twice'
                raise refusal(f"one draw is read twice. {advice}", scalar.site)
            seen.add(id(scalar))
            waiting += scalar.args


def _name(lets: list[_Term], taken: set[str]) -> None:
    """Name each let after the variable that its line assigns, or else after its function."""
    stems: dict[Site, tuple[str, bool]] = {}
    for site in {term.scalar.site for term in lets}:
        assigned = _ASSIGNED.match(site.source())
        function = re.fullmatch(r"_*([A-Za-z][A-Za-z0-9_]{0,31})", site.function)
        stems[site] = (assigned[1], not assigned[2]) if assigned else (function[1] if function else "value", False)
    results = Counter(stems[term.scalar.site][0] for term in lets if not term.inside_line)
    numbers: dict[str, Any] = defaultdict(lambda: itertools.count(1))
    for term in lets:
        stem, is_variable = stems[term.scalar.site]
        term.name = stem if is_variable and not term.inside_line and results[stem] == 1 else ""
        while not term.name or term.name in taken:
            term.name = f"{stem}_{next(numbers[stem])}"
        taken.add(term.name)


def _operand(arg: Any, least: int = _OR) -> str:
    if type(arg) is _Term:
        text, binding = arg.text, arg.binding
    else:
        text = number(arg)
        binding = _SIGN if text.startswith("-") else _ATOM
    return text if binding >= least else f"({text})"


def _spell(term: _Term) -> tuple[str, int]:
    """A term's text, with the brackets that keep its order of operations, and how tightly it binds."""
    op, args = term.scalar.op, term.args
    if op == "name":
        return repr(term.scalar), _ATOM
    if op in _INFIX:
        binding = _INFIX[op]
        left, right = _operand(args[0], binding + (binding == _COMPARISON)), _operand(args[1], binding + 1)
        # A product keeps its sign, since the CPU runs a row of a matrix faster if it is all additions.
        if binding == _SUM and type(args[1]) is float and args[1] < 0:
            op, right = "-" if op == "+" else "+", right[1:]
        return (f"{left}{op}{right}" if op in "*/" else f"{left} {op} {right}"), binding
    if op == "^":
        return f"{_operand(args[0], _ATOM)}^{_operand(args[1], _POWER)}", _POWER
    if op == "neg":
        return "-" + _operand(args[0], _POWER), _SIGN
    if op == "not":
        return "not " + _operand(args[0], _NOT), _NOT
    if op == "index":
        return f"{_operand(args[0], _ATOM)}[{', '.join(map(_operand, args[1:]))}]", _ATOM
    items = ", ".join(map(_operand, args))
    return (f"[{items}]" if op == "list" else f"{op}({items})"), _ATOM
