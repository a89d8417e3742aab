"""What a change to a JSON schema breaks. An input must take all that it took, and a result give only what it gave."""

import json
import math
import re
from collections.abc import Iterator
from typing import TypeVar

from runa.core.defaults import HIDDEN_DEFAULT
from runa.core.schemas import Schema, branches, child, in_words, kind_of

T = TypeVar("T")
_KINDS = ("string", "number", "boolean", "array", "object", "null")
_ANY_TEXT = (None, "path", "password")
_RULES = ("pattern", "uniqueItems", "propertyNames")
_SIZES = ("Length", "Items", "Properties")


class Comparison:
    """An old and a new schema, of inputs or of a result, and the ways in which the new one breaks a caller."""

    def __init__(self, old: Schema, new: Schema, *, inputs: bool) -> None:
        self._old = old
        self._new = new
        self._inputs = inputs
        self._open: list[tuple[int, int]] = []

    def breaks(self, place: str) -> list[str]:
        return list(dict.fromkeys(self._compare(self._old, self._new, place)))

    def _compare(self, old: Schema, new: Schema, place: str) -> list[str]:
        """Each alternative that can occur must fit one that is allowed. The nearest miss says why it does not."""
        pair = (id(old or None), id(new or None))
        _, allowing = self._sides(old, new)
        if pair in self._open or not allowing:  # A recursive type, or a place that allows anything.
            return []
        self._open.append(pair)
        occurring, allowed = self._sides(_alternatives(old, self._old), _alternatives(new, self._new))
        lost: list[Schema] = []
        found: list[str] = []
        for one in occurring:
            misses = [list(self._inside(*self._sides(one, each), place)) for each in allowed if _fits(one, each)]
            if misses:
                nearest = min(misses, key=len)
                found += nearest
            else:
                lost.append(one)
        self._open.pop()
        if lost:
            return [self._worded(place, lost, allowed), *found]
        return found

    def _sides(self, old: T, new: T) -> tuple[T, T]:
        """What can occur, then what is allowed; or, given those, the old and the new."""
        return (old, new) if self._inputs else (new, old)

    def _worded(self, place: str, lost: list[Schema], allowed: list[Schema]) -> str:
        if all("enum" in each for each in lost):
            values = ", ".join(json.dumps(each["enum"][0], ensure_ascii=False) for each in lost)
            if self._inputs:
                return f"{place} no longer takes {values}"
            return f"{place} may now be {values}"
        if self._inputs:
            return f"{place} took {_words(lost)}, and now takes only {_words(allowed)}"
        return f"{place} may now be {_words(lost)}, and was {_words(allowed)}"

    def _inside(self, old: Schema, new: Schema, place: str) -> Iterator[str]:
        if old["type"] == "array":
            fixed = max(len(old.get("prefixItems", ())), len(new.get("prefixItems", ())))
            for index in range(fixed or 1):
                yield from self._compare(child(old, index), child(new, index), f"{place}[{index if fixed else ''}]")
        elif old["type"] == "object":
            yield from self._fields(old, new, f"{place}." if place else "")

    def _fields(self, old: Schema, new: Schema, prefix: str) -> Iterator[str]:
        before = old.get("properties", {})
        after = new.get("properties", {})
        occurring, allowed = self._sides(old, new)
        optional = (before.keys() & after.keys()) - {*old.get("required", ()), *new.get("required", ())}
        for name in before | after:
            if name in before and name not in after and not (self._inputs and _is_open(new)):
                yield f"{prefix}{name} is gone"
                continue
            if name in allowed.get("required", ()) and name not in occurring.get("required", ()):
                yield f"{prefix}{name} is now required" if self._inputs else f"{prefix}{name} may now be missing"
            if name in before or _is_open(old):
                yield from self._compare(child(old, name), child(new, name), prefix + name)
            if self._inputs and name in optional:
                yield from _default(before[name], after[name], prefix + name)
        if _is_open(old) and _is_open(new):
            yield from self._compare(child(old, "*"), child(new, "*"), f"{prefix}*")
        elif _is_open(old) and self._inputs:
            yield f"{prefix.removesuffix('.')} no longer takes any key"


def _default(old: Schema, new: Schema, place: str) -> Iterator[str]:
    if old.get("default") != new.get("default") and HIDDEN_DEFAULT not in old | new:
        yield f"{place} has the default {json.dumps(new.get('default'))}, and had {json.dumps(old.get('default'))}"


def _is_open(record: Schema) -> bool:
    return "properties" not in record or record.get("additionalProperties", False) is not False


def _alternatives(schema: Schema, root: Schema) -> list[Schema]:
    """Each has one type, and at most one choice."""
    found: list[Schema] = []
    for branch in branches(schema, root.get("$defs", {})):
        if "enum" in branch:
            found += [{"type": kind_of(value), "enum": [value]} for value in branch["enum"]]
        else:
            found += [branch] if "type" in branch else [branch | {"type": kind} for kind in _KINDS]
    return found


def _fits(one: Schema, other: Schema) -> bool:
    """Whether `other` allows every value that `one` does, without a look at items and fields."""
    if one["type"] != other["type"] and (one["type"], other["type"]) != ("integer", "number"):
        return False
    if "enum" in other:
        return bool(one.get("enum") == other["enum"])
    if "enum" in one:
        one = one | _limits_of(one["enum"][0], other)
    has_the_format = other.get("format") in (*_ANY_TEXT, one.get("format"))
    keeps_the_rules = all(one.get(key) == other[key] for key in _RULES if other.get(key))
    return has_the_format and keeps_the_rules and _numbers_fit(one, other) and _sizes_fit(one, other)


def _numbers_fit(one: Schema, other: Schema) -> bool:
    if _bound(one, "min", -1) > _bound(other, "min", -1) or _bound(one, "max", 1) > _bound(other, "max", 1):
        return False
    if "multipleOf" not in other:
        return True
    step = one.get("multipleOf", 1 if one["type"] == "integer" else None)
    return step is not None and step % other["multipleOf"] == 0


def _sizes_fit(one: Schema, other: Schema) -> bool:
    for size in _SIZES:
        if one.get("min" + size, 0) < other.get("min" + size, 0):
            return False
        if one.get("max" + size, math.inf) > other.get("max" + size, math.inf):
            return False
    return True


def _limits_of(value: object, other: Schema) -> Schema:
    if isinstance(value, str):
        pattern = other.get("pattern", "")
        return {"minLength": len(value), "maxLength": len(value), "pattern": re.search(pattern, value) and pattern}
    if type(value) in (int, float):
        return {"minimum": value, "maximum": value, "multipleOf": value}
    return {}


def _bound(schema: Schema, end: str, sign: int) -> tuple[float, bool]:
    """How far the numbers reach in one direction, and whether they include that end."""
    closed = schema.get(f"{end}imum")
    opened = schema.get(f"exclusive{end.title()}imum")
    bounds = [(math.inf, True)] if closed is None else [(sign * closed, True)]
    if opened is not None:
        bounds.append((math.ceil(sign * opened) - 1, True) if schema["type"] == "integer" else (sign * opened, False))
    return min(bounds)


def _words(options: list[Schema]) -> str:
    choices = [each["enum"][0] for each in options if "enum" in each]
    merged = [each for each in options if "enum" not in each]
    if choices:
        merged.append({"enum": choices})
    return " or ".join(dict.fromkeys(in_words([each]) for each in merged))
