"""Writes a problem file, and remembers which line of Python each of its lines came from."""

import json
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._formulas import Formulas, number
from ._trace import Scalar, Site, bad_input, here, listed
from ._trace.functions import Table
from ._trace.values import is_constant, plain

HEADER = "# Written by dpgpd from Python.\n"
_WIDTH = 110


class Section:
    """A table of the file. A value is text, a flag, numbers, a Scalar, or a list or a dict of those."""

    def __init__(self, header: str) -> None:
        self.header, self.site = header, here()
        self.keys: dict[str, tuple[Any, Site]] = {}

    def set(self, keys: Mapping[str, Any]) -> "Section":
        self.keys.update({key: (value, here()) for key, value in keys.items() if value is not None})
        return self


@dataclass
class Document:
    text: str
    sites: list[Site | None]  # of each line


def formula(value: Any) -> Any:
    """A user's expression as a Section holds it, safe from later changes to an array."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Table):
        return value.whole
    if not is_constant(value):
        return listed(value)
    elements = plain(value)
    for element in elements.flat:
        if not isinstance(element, numbers.Real | np.bool_):
            advice = "; call the function on the problem's variables, and pass its result" if callable(element) else ""
            raise bad_input(f"a number or a traced value belongs here, and not {element!r:.60}{advice}")
    return elements.astype(float).tolist()


def write(sections: list[Section], names: Iterable[str], owner: object) -> Document:
    """Write the sections, and the lets that they need under names that are not among the names."""
    formulas = Formulas((x for section in sections for value, _ in section.keys.values() for x in _scalars(value)), names, owner)
    lines: list[tuple[str, Site | None]] = [(HEADER.rstrip(), None)]
    for section in sections:
        is_let = section.header == "[let]"
        if section.header and (section.keys or is_let and formulas.lets):
            lines += [("", None), (section.header, section.site)]
        if is_let:
            lines += _lets(formulas)
        for key, (value, site) in section.keys.items():
            lines += [(line, site) for line in f"{_key(key)} = {_value(value, formulas)}".split("\n")]
    return Document("".join(line + "\n" for line, _ in lines), [site for _, site in lines])


def _scalars(value: Any) -> Iterator[Scalar]:
    if isinstance(value, Scalar):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)


def _lets(formulas: Formulas) -> Iterator[tuple[str, Site]]:
    last = None
    for name, text, site in formulas.lets:
        origin = "".join(filter(str.isprintable, f"  # {site}")) if site != last else ""
        yield f'{name} = "{text}"{origin}', site
        last = site


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_]+", key) else json.dumps(key, ensure_ascii=False)


def _value(value: Any, formulas: Formulas) -> str:
    if isinstance(value, Scalar):
        text, items = formulas.text(value), formulas.items(value)
        return '"""[\n  ' + ",\n  ".join(items) + ']"""' if items and len(text) > _WIDTH else f'"{text}"'
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item, formulas)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        items = [_value(item, formulas) for item in value]
        text = f"[{', '.join(items)}]"
        return text if len(text) <= _WIDTH or type(value[0]) is float else "[\n  " + ",\n  ".join(items) + ",\n]"
    return str(value) if isinstance(value, int) or math.isnan(value) else number(float(value))
