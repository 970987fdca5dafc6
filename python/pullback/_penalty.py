"""Sums of penalties, and the form in which the trainer takes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pullback import _arguments, _native
from pullback._geometry import Geometry
from pullback._model import Model

Targets = dict[str, _native.Model | _native.Geometry | str]


@dataclass(frozen=True, eq=False)
class Penalty:
    """One or more terms of the loss, from `pullback.penalties`. Add two to get their sum."""

    terms: tuple[Mapping[str, Any], ...]

    def __add__(self, other: "Penalty") -> "Penalty":
        return Penalty(self.terms + other.terms) if isinstance(other, Penalty) else NotImplemented

    def __radd__(self, other: int) -> "Penalty":
        """The built-in `sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return " + ".join(map(_describe, self.terms))


def _describe(term: Mapping[str, Any]) -> str:
    details = [f"{key}={term[key]!r}" for key in ("layer", "target_layer") if term.get(key)]
    target = ["…"] if "target" in term else []
    return f"{term['kind']}({', '.join([repr(term['weight']), *target, *details])})"


def terms_of(value: object, targets: Targets) -> list[dict[str, Any]]:
    """Any penalties as JSON can hold them. Their targets move into `targets`, and leave a key."""
    if value is None:
        return []
    given = _arguments.several(_terms, "penalty", [value] if isinstance(value, Mapping) else value)
    terms = [dict(term) for terms in given for term in terms]
    for term in terms:
        if (target := term.get("target")) is not None:
            native = isinstance(target, Model | Geometry)
            term["target"] = str(len(targets))
            targets[term["target"]] = target._native if native else _arguments.path(target)
    return terms


def _terms(name: str, value: object) -> tuple[Mapping[str, Any], ...]:
    # A run's settings hold its penalties as dicts.
    if isinstance(value, Mapping):
        return (value,)
    if not isinstance(value, Penalty):
        raise _arguments.refusal(name, value, "one such as pullback.penalties.stretch(0.03)")
    return value.terms
