"""What a change to a JSON schema breaks. An input must still accept every old value, and a result have no new one."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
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
        self._in_progress: list[tuple[int, int]] = []

    def breaks(self, place: str) -> list[str]:
        return list(dict.fromkeys(self._compare(self._old, self._new, place)))

    def _compare(self, old: Schema, new: Schema, place: str) -> list[str]:
        """Each alternative that can occur must fit one that is allowed. The nearest miss says why it does not."""
        pair = (id(old or None), id(new or None))  # All empty schemas count as one, so that recursion ends.
        _, allowing = self._occurring_and_allowed(old, new)
        if pair in self._in_progress or not allowing:  # A recursive type, or a place that allows anything.
            return []
        self._in_progress.append(pair)
        occurring, allowed = self._occurring_and_allowed(_alternatives(old, self._old), _alternatives(new, self._new))
        lost: list[Schema] = []
        found: list[str] = []
        for one in occurring:
            misses = []
            for each in allowed:
                if _is_subset(one, each):
                    old_option, new_option = (one, each) if self._inputs else (each, one)
                    misses.append(list(self._inside(old_option, new_option, place)))
            if misses:
                nearest = min(misses, key=len)
                found += nearest
            else:
                lost.append(one)
        self._in_progress.pop()
        if lost:
            return [self._worded(place, lost, allowed), *found]
        return found

    def _occurring_and_allowed(self, old: T, new: T) -> tuple[T, T]:
        """An old caller sends the old inputs to the new schema, and gets new results where it expects the old."""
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
                item = f"{place}[{index}]" if fixed else f"{place}[]"
                yield from self._compare(child(old, index), child(new, index), item)
        elif old["type"] == "object":
            yield from self._fields(old, new, f"{place}." if place else "")

    def _fields(self, old: Schema, new: Schema, prefix: str) -> Iterator[str]:
        before = old.get("properties", {})
        after = new.get("properties", {})
        occurring, allowed = self._occurring_and_allowed(old, new)
        optional = (before.keys() & after.keys()) - {*old.get("required", ()), *new.get("required", ())}
        for name in before | after:
            if name in before and name not in after and not (self._inputs and _allows_extra_keys(new)):
                yield f"{prefix}{name} is gone"
                continue
            if name in allowed.get("required", ()) and name not in occurring.get("required", ()):
                change = "is now required" if self._inputs else "may now be missing"
                yield f"{prefix}{name} {change}"
            if name in before or _allows_extra_keys(old):
                yield from self._compare(child(old, name), child(new, name), prefix + name)
            if self._inputs and name in optional:
                yield from _default(before[name], after[name], prefix + name)
        if _allows_extra_keys(old) and _allows_extra_keys(new):
            yield from self._compare(child(old, "*"), child(new, "*"), f"{prefix}*")
        elif _allows_extra_keys(old) and self._inputs:
            yield f"{prefix.removesuffix('.')} no longer takes arbitrary keys"


def _default(old: Schema, new: Schema, place: str) -> Iterator[str]:
    if old.get("default") != new.get("default") and HIDDEN_DEFAULT not in old | new:
        yield f"{place} has the default {json.dumps(new.get('default'))}, and had {json.dumps(old.get('default'))}"


def _allows_extra_keys(record: Schema) -> bool:
    return "properties" not in record or record.get("additionalProperties", False) is not False


def _alternatives(schema: Schema, root: Schema) -> list[Schema]:
    """Each has one type, and at most one choice."""
    found: list[Schema] = []
    for branch in branches(schema, root.get("$defs", {})):
        if "enum" in branch:
            found += [{"type": kind_of(value), "enum": [value]} for value in branch["enum"]]
        elif "type" in branch:
            found.append(branch)
        else:
            found += [branch | {"type": kind} for kind in _KINDS]
    return found


def _is_subset(narrow: Schema, wide: Schema) -> bool:
    """Whether `wide` allows every value that `narrow` does, without a look at items and fields."""
    if narrow["type"] != wide["type"] and (narrow["type"], wide["type"]) != ("integer", "number"):
        return False
    if "enum" in wide:
        return bool(narrow.get("enum") == wide["enum"])
    if "enum" in narrow:
        narrow = narrow | _limits_of(narrow["enum"][0], wide)
    has_the_format = wide.get("format") in (*_ANY_TEXT, narrow.get("format"))
    keeps_the_rules = all(narrow.get(key) == wide[key] for key in _RULES if wide.get(key))
    return has_the_format and keeps_the_rules and _numbers_fit(narrow, wide) and _sizes_fit(narrow, wide)


def _numbers_fit(narrow: Schema, wide: Schema) -> bool:
    if _reach_down(narrow) > _reach_down(wide) or _reach_up(narrow) > _reach_up(wide):
        return False
    if "multipleOf" not in wide:
        return True
    implied_step = 1 if narrow["type"] == "integer" else None
    step = narrow.get("multipleOf", implied_step)
    if step is None:
        return False
    return Fraction(str(step)) % Fraction(str(wide["multipleOf"])) == 0  # With floats, 0.5 % 0.1 is not 0.


def _sizes_fit(narrow: Schema, wide: Schema) -> bool:
    for size in _SIZES:
        if narrow.get("min" + size, 0) < wide.get("min" + size, 0):
            return False
        if narrow.get("max" + size, math.inf) > wide.get("max" + size, math.inf):
            return False
    return True


def _limits_of(value: object, wide: Schema) -> Schema:
    """The tightest limits that this one value keeps, with the pattern of `wide` if it matches."""
    if isinstance(value, str):
        limits: Schema = {"minLength": len(value), "maxLength": len(value)}
        with suppress(re.error):  # pydantic knows patterns that Python does not. They count as a break.
            if "pattern" in wide and re.search(wide["pattern"], value):
                limits["pattern"] = wide["pattern"]
        return limits
    if type(value) in (int, float):
        return {"minimum": value, "maximum": value, "multipleOf": value}
    return {}


def _reach_up(schema: Schema) -> tuple[float, bool]:
    """How high the numbers go, and whether they include that end."""
    bounds = [(schema.get("maximum", math.inf), True)]
    if "exclusiveMaximum" in schema and schema["type"] == "integer":
        bounds.append((math.ceil(schema["exclusiveMaximum"]) - 1, True))
    elif "exclusiveMaximum" in schema:
        bounds.append((schema["exclusiveMaximum"], False))
    return min(bounds)


def _reach_down(schema: Schema) -> tuple[float, bool]:
    """How high the negated numbers go."""
    negated = {"type": schema["type"]}
    if "minimum" in schema:
        negated["maximum"] = -schema["minimum"]
    if "exclusiveMinimum" in schema:
        negated["exclusiveMaximum"] = -schema["exclusiveMinimum"]
    return _reach_up(negated)


def _words(options: list[Schema]) -> str:
    choices = [each["enum"][0] for each in options if "enum" in each]
    merged = [each for each in options if "enum" not in each]
    if choices:
        merged.append({"enum": choices})
    return " or ".join(dict.fromkeys(in_words([each]) for each in merged))
