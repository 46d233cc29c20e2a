"""A problem that is stated in Python."""

import contextlib
import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._command import Source, spell
from ._document import Document, Section, formula, write
from ._formulas import Formulas
from ._solving import Solvable
from ._trace import Scalar, as_array, bad_input, listed, variable, wrappers
from ._trace.functions import Table
from ._trace.values import is_condition, plain

_STATING = frozenset({"next", "rate", "zero", "let", "minimize", "maximize", "constrain", "observe", "policy"})
_ORDER = (
    "", "[params]", "[data]", "[[state]]", "[[action]]", "[[noise]]", "[[algebraic]]", "[[network]]", "[let]",
    "[objective]", "[[constraint]]", "[policy]", "[[policy.state]]", "[solver]",
)  # fmt: skip


class Problem(Solvable):
    """A plant, an objective and budgets. Names and keywords are those of a problem file.

    Each variable is returned as a value that NumPy functions take. With no size it is a scalar, which may also
    be read as a vector of one. Wherever a value is wanted, a string in the file's language may stand.
    """

    __slots__ = ("_dt", "_equations", "_horizon", "_identity", "_names", "_sections")  # so that p.discount = 0.9 cannot seem to work

    def __init__(
        self, *, discount: Any, horizon: Any = None, dt: Any = None, substeps: int | None = None, runs_on: bool | None = None, name: str | None = None
    ) -> None:
        self._horizon, self._dt = horizon, dt
        self._identity = uuid.uuid4()  # its variables carry it, and so does a copy
        self._names: dict[str, Section] = {}
        self._equations: dict[tuple[str, str], Any] = {}  # the elements given so far, by variable and key
        self._sections = {header: [] if header.startswith("[[") else [Section(header)] for header in _ORDER}
        numbers = {"discount": discount, "horizon": horizon, "dt": dt, "substeps": substeps}
        self._table("").set({"name": name, **_formulas(numbers), "runs_on": _flag(runs_on)})

    def __getattribute__(self, name: str) -> Any:
        # In p.rate(x, plant(x, u)) this comes before the plant runs, which after a training may start with np.zeros.
        if name in _STATING:
            wrappers.wrap()
        return super().__getattribute__(name)

    def __repr__(self) -> str:
        return f"<Problem with {', '.join(self._names) or 'no variables'}>"

    @property
    def horizon(self) -> Any:
        return self._horizon

    @property
    def dt(self) -> Any:
        return self._dt

    @property
    def t(self) -> Any:
        """The number of the step, from 0."""
        if self._names.setdefault("t", self._table("")) is not self._table(""):
            raise bad_input('the problem\'s own "t" hides the number of the step; give it another name')
        return variable("t", (), self._identity)

    def param(self, name: str, value: Any) -> Any:
        """A named constant, which `set=` can change, `fit` can estimate, and a traced index can read."""
        return self._define("[params]", name, value)

    def let(self, name: str, value: Any) -> Any:
        """Give a value a name in the saved file and in messages. A string must be a scalar's formula."""
        return self._define("[let]", name, value)

    def data(self, name: str, file: str | os.PathLike[str], **keys: Any) -> Table:
        """A table that is read from a CSV file, to be indexed. The keys are column, columns, decimal, skip and missing."""
        self._claim(name, self._table("[data]")).set({name: {"file": os.path.abspath(file), **{key: _setting(value) for key, value in keys.items()}}})
        return Table(variable(name, (), self._identity))

    def state(self, name: str, size: int | None = None, *, init: Any, sample: Any = None) -> Any:
        """A state of the plant, which then needs `next` or `rate`."""
        return self._declare("[[state]]", name, size, {"init": init, "sample": sample})

    def action(
        self, name: str, size: int | None = None, *, min: Any = None, max: Any = None,
        integer: bool | None = None, values: Any = None, per: str | None = None, delay: Any = None, sample: Any = None,
    ) -> Any:  # fmt: skip
        """What the policy decides. With a `delay`, in steps, the plant and the scores read the action that arrives."""
        sized = {"min": min, "max": max, "delay": delay, "sample": sample}
        return self._declare("[[action]]", name, size, sized, integer=_flag(integer), values=formula(values), per=per)

    def noise(self, name: str, draw: Any, size: int | None = None, *, per: str | None = None) -> Any:
        """A random number for each step, or with per="episode" for each episode."""
        return self._declare("[[noise]]", name, size, {"draw": draw}, per=per)

    def algebraic(self, name: str, size: int | None = None, *, guess: Any = None) -> Any:
        """A variable that takes the value at which its `zero` is 0."""
        return self._declare("[[algebraic]]", name, size, {"guess": guess})

    def network(self, name: str, size: int | None = None, *, inputs: Any, hidden: Sequence[int] | None = None) -> Any:
        """A part of the plant that has no formula, and is 0 until it is fitted."""
        return self._declare("[[network]]", name, size, {}, inputs=_entries(inputs), hidden=formula(hidden))

    def policy_state(self, name: str, size: int | None = None, *, init: Any = 0) -> Any:
        """A state that the controller keeps, such as an integrator, which then needs `next`."""
        return self._declare("[[policy.state]]", name, size, {"init": init})

    def next(self, state: Any, value: Any) -> None:
        """Give the value after a step of a state, of some of its elements, or of a tuple of states."""
        self._equate("next", state, value, ("[[state]]", "[[policy.state]]"))

    def rate(self, state: Any, value: Any) -> None:
        """Give the time derivative of a state, of some of its elements, or of a tuple of states."""
        self._equate("rate", state, value, ("[[state]]",))

    def zero(self, algebraic: Any, value: Any) -> None:
        """Give the expression that an algebraic variable makes 0."""
        self._equate("zero", algebraic, value, ("[[algebraic]]",))

    def minimize(self, value: Any, *, over: str | None = None, worst: Any = None) -> None:
        """Make a scalar of each step the objective. `over` says how the steps make up an episode."""
        self._set_objective("minimize", value, over, worst)

    def maximize(self, value: Any, *, over: str | None = None, worst: Any = None) -> None:
        """Like `minimize`."""
        self._set_objective("maximize", value, over, worst)

    def constrain(
        self, name: str, value: Any, *, over: str | None = None, worst: Any = None,
        at_most: Any = None, at_least: Any = None, equal_to: Any = None, within: Any = None, replace: bool = False,
    ) -> None:  # fmt: skip
        """Add a budget on the expectation of a value, or replace the one that has this name."""
        others = [section for section in self._sections["[[constraint]]"] if section.keys["name"][0] != name]
        if len(others) < len(self._sections["[[constraint]]"]) and not replace:
            raise bad_input(f'there is a constraint "{name}" already. Give this one another name, or pass replace=True')
        bounds = _formulas({"worst": worst, "at_most": at_most, "at_least": at_least, "equal_to": equal_to, "within": within})
        self._sections["[[constraint]]"] = [*others, Section("[[constraint]]").set({"name": name, "value": _vector(value), "over": over, **bounds})]

    def observe(self, *values: Any) -> Any:
        """Say what the policy sees; by default it is every state. Returns its inputs, for `base` and the like to read."""
        self._table("[policy]").set({"observe": [self._input(i, entry) for i, entry in enumerate(_entries(values))]})
        self._names.setdefault("obs", self._table("[policy]"))
        return None if any(isinstance(x, str) for x in _flat(values)) else variable("obs", (len(_flat(values)),), self._identity)

    def policy(
        self, *, observe: Any = None, features: Any = None, hidden: Sequence[int] | None = None,
        memory: int | None = None, clock: bool | None = None, base: Any = None,
    ) -> None:  # fmt: skip
        """Choose the kind of policy, and the control law `base` that training starts from."""
        if observe is not None:
            self.observe(observe)
        features = features if isinstance(features, str | None) else _entries(features)
        keys = {"features": features, "hidden": formula(hidden), "memory": formula(memory), "clock": _flag(clock)}
        self._table("[policy]").set({**keys, "base": None if base is None else [formula(x) for x in _flat(base)]})

    def solver(self, **settings: Any) -> None:
        """Store defaults for the settings of `train` in the problem."""
        self._table("[solver]").set({key: spell(value) if np.ndim(value) else _setting(value) for key, value in settings.items()})

    def text(self) -> str:
        """The problem file."""
        return self._document(None).text

    @contextlib.contextmanager
    def _source(self, fit: Section | None = None) -> Iterator[Source]:
        document = self._document(fit)
        with tempfile.TemporaryDirectory(prefix="dpgpd-") as folder:
            path = Path(folder, "problem.toml")
            path.write_text(document.text, encoding="utf-8")
            yield Source(str(path), document.sites)

    def _document(self, fit: Section | None) -> Document:
        for (name, key), elements in self._equations.items():
            if missing := [i for i, x in enumerate(elements.flat) if x is None]:
                raise bad_input(f"{name}[{missing[0]}] has no {key}, and other elements of {name} have one", self._names[name].site)
        return write([*(section for sections in self._sections.values() for section in sections), *([fit] if fit else [])], self._names, self._identity)

    def _set_objective(self, sense: str, value: Any, over: str | None, worst: Any) -> None:
        self._sections["[objective]"] = [Section("[objective]").set({sense: _vector(value), "over": over, "worst": formula(worst)})]

    def _input(self, place: int, entry: Any) -> Any:
        """Policies are matched to problems by their inputs' text, so that must not rest on how other lets are numbered."""
        if not isinstance(entry, Scalar):
            return entry
        alone = Formulas([entry], self._names, self._identity)
        if not alone.lets:
            return alone.text(entry)
        name = f"input_{place}"
        while self._names.setdefault(name, self._table("[policy]")) is not self._table("[policy]"):
            name += "_"
        self._table("[let]").set({name: entry})
        return name

    def _table(self, header: str) -> Section:
        return self._sections[header][0]

    def _claim(self, name: str, section: Section) -> Section:
        if not isinstance(name, str):
            raise bad_input(f'the first argument is a name, such as "x", and not {name!r}')
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise bad_input(f"{name!r} is not a name: use ASCII letters, digits and _, starting with a letter")
        if name in self._names or name == "inf":
            raise bad_input(f'the name "{name}" is taken. To state the problem again, start from a new Problem')
        self._names[name] = section
        return section

    def _define(self, header: str, name: str, value: Any) -> Any:
        if np.ndim(value) > 2:
            raise bad_input(f'"{name}" must be a scalar, a vector or a matrix, of numbers or of traced values')
        self._claim(name, self._table(header)).set({name: formula(value)})
        named = variable(name, np.shape(value), self._identity)
        for element, x in zip(plain(named).flat, plain(value).flat):
            element.boolean = is_condition(x)
        return named

    def _declare(self, header: str, name: str, size: int | None, sized: Mapping[str, Any], **keys: Any) -> Any:
        shapes = [np.shape(value) for value in sized.values() if np.ndim(value)]
        if size is None and shapes:
            size = int(np.prod(shapes[0]))
        if size is not None and not (isinstance(size, int | np.integer) and 0 < size <= 1024):
            raise bad_input(f'the size of "{name}" must be a whole number from 1 to 1,024, and not {size!r}')
        section = Section(header).set({"name": name, "size": formula(size), **{key: _vector(value) for key, value in sized.items()}, **keys})
        self._sections[header].append(self._claim(name, section))
        return variable(name, () if size is None else (int(size),), self._identity, single=True)

    def _equate(self, key: str, target: Any, value: Any, headers: tuple[str, ...]) -> None:
        targets, values = _flat(target), _flat(value)
        if not all(isinstance(x, Scalar) and x.owner == self._identity and self._names[x.args[0]].header in headers for x in targets):
            raise bad_input(f"{key} first takes a variable that this problem's {headers[0].strip('[]')}() returned")
        if isinstance(value, str) and isinstance(whole := listed(targets if len(targets) > 1 else targets[0]), Scalar) and whole.op == "name":
            self._equations.pop((whole.args[0], key), None)
            self._names[whole.args[0]].set({key: value})
            return
        if not isinstance(value, list | tuple) and not np.ndim(value):
            values *= len(targets)
        if len(values) != len(targets) or any(isinstance(x, str | None) for x in values):
            given = len(values) if len(values) != len(targets) else repr(value)
            raise bad_input(f"the {key} of {targets[0].args[0]} needs {len(targets)} value{'s' * (len(targets) > 1)}, and got {given}")
        for element, x in zip(targets, values):
            name, shape, index = element.args
            self._equations.setdefault((name, key), np.empty(shape, dtype=object))[index] = x
        for name in dict.fromkeys(element.args[0] for element in targets):
            if not any(x is None for x in self._equations[name, key].flat):
                self._names[name].set({key: _vector(as_array(self._equations[name, key]))})


def _flag(value: Any) -> bool | None:
    return None if value is None else bool(value)


def _setting(value: Any) -> Any:
    return value if isinstance(value, str) else [_setting(x) for x in value] if np.ndim(value) else np.asarray(value).item()


def _formulas(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: formula(value) for key, value in keys.items()}


def _flat(value: Any) -> list[Any]:
    """The scalars of a value, or of a list of values of any sizes."""
    return [x for item in value for x in _flat(item)] if isinstance(value, list | tuple) else list(plain(value).flat)


def _vector(value: Any) -> Any:
    """A formula in which a column is a vector, and a vector of one a scalar."""
    if isinstance(value, str | None):
        return value
    elements = _flat(value)
    return formula(elements[0] if len(elements) == 1 else elements)


def _entries(value: Any) -> list[Any]:
    """A list of formulas, in which a whole variable keeps its name."""
    if isinstance(value, list | tuple):
        return [entry for item in value for entry in _entries(item)]
    whole = formula(value)
    return [whole] if isinstance(whole, Scalar) and whole.op == "name" and len(whole.args[1]) < 2 else [formula(x) for x in _flat(value)]
