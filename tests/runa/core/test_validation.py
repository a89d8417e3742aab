"""runa's validation against pydantic's own, over generated models and inputs."""

import dataclasses
import enum
import json
import random
import typing
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import jsonschema
import pytest
import typing_extensions
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializeAsAny,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    computed_field,
    create_model,
    model_validator,
)

from runa.core.errors import Problem
from runa.core.results import InvalidResult, Returns
from runa.core.schemas import public_schema
from runa.core.shapes import Shape


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


class Level(enum.IntEnum):
    LOW = 1


class Shade(enum.Enum):
    DARK = "dark"

    @classmethod
    def _missing_(cls, value):
        return cls.DARK if value == "DARK" else None


def split(value):
    return value.split(",") if isinstance(value, str) else value


def unwrap(value, handler):
    return handler(value.get("n") if isinstance(value, dict) else value)


# Each type with inputs that it may or may not take. None of them is one of runa's stated exceptions.
NUMBERS = [0, 1, -7, 2.0, 2.5, "3", " 4 ", "1_000", "1.0", "1e3", "x", None]
MOMENTS = ["2026-01-31", "2026-01-31T09:30", "2026-01-31 09:30:00.5+01:00", "2026-01-31t09:30z", "2026-01-31T00:00:00Z"]
LEAVES = [
    *((kind, NUMBERS) for kind in (int, float, Decimal, Level, int | str, float | int, int | float, str | float)),
    *((kind, [True, "true", "yes", "off", 0, 1, "1", "t", 2]) for kind in (bool, bool | int, bool | str)),
    *((kind, [*MOMENTS, 1769817600, "1769817600", "2026-13-01"]) for kind in (date, datetime, date | str)),
    *((kind, ["s", "l", "DARK", "dark", "SMALL", 1]) for kind in (Size, Shade, Literal["s", 1], Size | str)),
    *((kind, ["a", "[1]", "{", "null", "é", 5]) for kind in (str, bytes, Path, Any, str | list[int])),
    (timedelta, [60, 1.5, "PT1M", "2d", "01:00:00"]),
    (list[int] | list[str], [[1], ["1"], ["a"], []]),
    (Annotated[list[str], BeforeValidator(split)], ["a,b", ["a"], "[a,b", "7"]),
    (Annotated[int, BeforeValidator(lambda it: int(it, 16) if isinstance(it, str) else it)], ["10", "ff", 10]),
    (Annotated[str, BeforeValidator(repr)], [1, 1.5, None, ["a"], {"a": 1}]),
    (Annotated[int, WrapValidator(unwrap)], [{"n": 1}, 2, "3"]),
]


class Case(NamedTuple):
    annotation: Any
    sample: typing.Callable[[], Any]


def any_type(rng, depth):
    kind = rng.choice(["leaf", "list", "dict", "optional", "record", "record", "record"] if depth else ["leaf"])
    if kind == "leaf":
        annotation, inputs = rng.choice(LEAVES)
        return Case(annotation, lambda: rng.choice(inputs))
    if kind == "record":
        return any_record(rng, depth)
    inner = any_type(rng, depth - 1)
    return {
        "list": Case(list[inner.annotation], lambda: [inner.sample() for _ in range(rng.randrange(3))]),
        "dict": Case(dict[str, inner.annotation], lambda: {"key": inner.sample()}),
        "optional": Case(inner.annotation | None, lambda: inner.sample() if rng.random() < 0.8 else None),
    }[kind]


def any_record(rng, depth):
    config = ConfigDict(
        **rng.choice([{}, {"populate_by_name": True}, {"validate_by_name": True, "validate_by_alias": False}]),
        **rng.choice([{}, {}, {"extra": "ignore"}, {"extra": "allow"}, {"extra": "forbid"}]),
        **rng.choice([{}, {}, {}, {"strict": True}]),
    )
    form = rng.choice(["model", "model", "renaming model", "dataclass", "typed dict"])
    fields, spellings = {}, {}
    for name in ("one", "two")[: rng.randint(1, 2)]:
        inner, upper = any_type(rng, depth - 1), name.upper()
        alias, paths = rng.choice([
            (None, [[name]]),
            (upper, [[upper]]),
            (AliasChoices(upper, name + "2"), [[upper], [name + "2"]]),
            (AliasPath(upper, "in"), [[upper, "in"]]),
            (AliasChoices(AliasPath(upper, "in"), name + "2"), [[upper, "in"], [name + "2"]]),
        ])  # fmt: skip
        paths = paths if config.get("validate_by_alias", True) else []
        paths += [[name]] if config.keys() & {"populate_by_name", "validate_by_name"} else []
        fields[name], spellings[name] = Annotated[inner.annotation, Field(validation_alias=alias)], (inner, paths)

    def sample():
        data = {"other": 1} if "extra" in config and rng.random() < 0.3 else {}
        for inner, paths in spellings.values():
            key, *steps = rng.choice(paths)
            data[key] = {steps[0]: inner.sample()} if steps else inner.sample()
        return {"old": data} if form == "renaming model" and rng.random() < 0.5 else data

    title = f"Record{rng.getrandbits(40)}"
    if form.endswith("model"):
        validator = model_validator(mode="before")(classmethod(lambda cls, data: data.get("old", data)))
        validators = {"unpack": validator} if form == "renaming model" else {}
        return Case(create_model(title, __config__=config, __validators__=validators, **fields), sample)
    made = dataclasses.make_dataclass(title, fields.items())
    made = made if form == "dataclass" else typing_extensions.TypedDict(title, fields)
    made.__pydantic_config__ = config
    return Case(made, sample)


def read(annotation, value):
    return Shape(annotation, "validation").read(value, ("value",), [])


def assert_agrees(annotation, inputs):
    """Gives the number of inputs that pydantic took."""
    adapter, shape, taken = TypeAdapter(annotation), Shape(annotation, "validation"), 0
    for value in inputs:
        try:
            expected = adapter.validate_json(json.dumps(value))
        except ValidationError:
            continue
        got = shape.read(value, ("value",), [])
        assert (got, isinstance(got, bool)) == (expected, isinstance(expected, bool)), (annotation, value)
        taken += 1
    return taken


def test_each_leaf_takes_what_pydantic_takes():
    assert all(assert_agrees(annotation, inputs) for annotation, inputs in LEAVES)


@pytest.mark.parametrize("seed", range(4))
def test_generated_types_take_what_pydantic_takes(seed):
    rng = random.Random(seed)
    cases = [any_type(rng, 3) for _ in range(60)]
    assert sum(assert_agrees(case.annotation, [case.sample() for _ in range(12)]) for case in cases) > 200


class Person(BaseModel):
    first_name: str = Field("", alias="firstName")
    age: int = Field(0, validation_alias=AliasChoices("age", "years", AliasPath("facts", 0)))


class Renaming(BaseModel):
    size: int = 0

    @model_validator(mode="before")
    @classmethod
    def _rename(cls, data):
        return {"size" if key == "length" else key: value for key, value in data.items()}


class Refusal(NamedTuple):
    annotation: Any
    value: Any
    message: str


@pytest.mark.parametrize(
    "case",
    [
        Refusal(Person, {"first_name": "Al"}, "value.first_name: unknown field"),
        Refusal(Person, {"years": True}, "value.years: expected an integer"),
        Refusal(Person, {"years": "x"}, "value.years: expected an integer"),
        Refusal(Person, {"facts": [True]}, "value.facts[0]: expected an integer"),
        Refusal(Renaming, {"length": 1, "sise": 1}, "value.sise: unknown field; did you mean 'size'?"),
        Refusal(Renaming, {"size": True}, "value.size: expected an integer"),
        Refusal(list[int] | list[str], [True], "value[0]: expected"),
        Refusal(Annotated[float, BeforeValidator(float)], "-Infinity", "value: expected a finite number"),
        Refusal(float, 10**400, "value: expected a finite number"),
        Refusal(Literal[1], True, "value: expected one of 1"),
        Refusal(date, 20260131, "value: expected a date"),
    ],
    ids=lambda case: case.message,
)
def test_the_stated_exceptions_hold_under_aliases_and_validators(case):
    with pytest.raises(Problem) as caught:
        read(case.annotation, case.value)
    assert caught.value.format_message({}).startswith(case.message)


class Named(BaseModel):
    model_config = ConfigDict(serialize_by_alias=False)
    first_name: str = Field(alias="firstName")
    person: Person = Person(firstName="Bo")

    @computed_field(alias="nameLength")
    def name_length(self) -> int:
        return len(self.first_name)


class Upload(BaseModel):
    data: bytes = Field(b"", serialization_alias="content")
    sizes: dict[Path, int] = {}
    path: Path | None = None
    named: Named | None = None

    @computed_field
    def size(self) -> int:
        return len(self.data)


T = typing.TypeVar("T")


class Dated(typing.TypedDict, typing.Generic[T]):
    day: date
    value: typing.NotRequired[T]


class Chain(typing.TypedDict):
    day: date
    rest: typing.NotRequired["list[Chain]"]


@dataclasses.dataclass
class Holder:
    chain: Chain
    dated: Dated[Decimal]


DAY = date(2026, 1, 31)
NAMED = {"first_name": "Al", "person": {"firstName": "Bo", "age": 0}, "name_length": 2}
PNG = "data:application/octet-stream;base64,iVBORw=="


class Trip(NamedTuple):
    annotation: Any
    value: Any
    written: Any


TRIPS = [
    Trip(Named, Named(firstName="Al"), NAMED),
    Trip(list[bytes | int], [b"\x89PNG", b"text", 5], [PNG, "text", 5]),
    Trip(list[Path], [Path("caf\udce9")], ["caf\\udce9"]),
    Trip(datetime | None, datetime(2026, 1, 31, 9), "2026-01-31T09:00:00"),
    Trip(
        Upload,
        Upload(data=b"\x89PNG", path=Path("\udcff"), named=Named(firstName="Al")),
        {"content": PNG, "sizes": {}, "path": "\\udcff", "named": NAMED, "size": 4},
    ),
    Trip(
        Holder,
        Holder({"day": DAY, "rest": [{"day": DAY}]}, {"day": DAY, "value": Decimal(1)}),
        {"chain": {"day": f"{DAY}", "rest": [{"day": f"{DAY}"}]}, "dated": {"day": f"{DAY}", "value": "1"}},
    ),
]


@pytest.mark.parametrize("trip", TRIPS, ids=lambda trip: str(trip.annotation))
def test_a_result_keeps_to_its_schema_and_can_be_sent_back(trip):
    returns = Returns(trip.annotation)
    data = json.loads(returns.result(trip.value).text)
    jsonschema.validate(data, returns.output_schema(), format_checker=jsonschema.FormatChecker())
    assert (data["result"] if returns.wrapped else data) == trip.written
    assert read(trip.annotation, trip.written) == trip.value == returns.restore(data)


@pytest.mark.parametrize("trip", TRIPS, ids=lambda trip: str(trip.annotation))
@pytest.mark.parametrize("annotation", [Any, dict[str, Any], dict[str | Size, Any]], ids=str)
def test_a_value_of_no_declared_type_is_written_in_the_same_way(annotation, trip):
    assert json.loads(Returns(annotation).result({"it": trip.value}).text) == {"it": trip.written}


@pytest.mark.parametrize("annotation", [Any, dict[str, int], dict[Path, int], dict[str, Decimal | int]], ids=str)
def test_an_undecodable_name_stays_whole_as_a_key(annotation):
    key = Path("\udce9") if annotation == dict[Path, int] else "\udce9"
    assert Returns(annotation).result({key: 1}).data == {"\\udce9": 1}


@pytest.mark.parametrize("filler", [None, ""])
def test_an_optional_choice_that_is_left_blank_rules_out_no_member_of_a_union(filler):
    class Cat(BaseModel):
        lives: int
        size: Literal["small", "large"] = "small"

    class Dog(BaseModel):
        tricks: int
        size: Literal["small", "large"] = "large"

    assert Shape(Cat | Dog, "validation").read({"lives": 9, "size": filler}, ("pet",), []) == Cat(lives=9)


def test_bytes_that_look_like_their_written_form_stay_apart_from_it():
    assert read(bytes, Returns(bytes).result(PNG.encode()).data["result"]) == PNG.encode()


def test_a_result_may_have_the_keys_that_its_type_asks_to_write():
    class Employee(Person):
        desk: int = 1

    class Open(BaseModel, extra="allow"):
        who: SerializeAsAny[Person]

    data = Returns(Open).result(Open(who=Employee(), more=b"\x89PNG")).data
    assert data == {"who": {"firstName": "", "age": 0, "desk": 1}, "more": PNG}
    with pytest.raises(InvalidResult, match=r"result\.more: expected a finite number"):
        Returns(Open).result(Open(who=Person(), more=float("nan")))


@pytest.mark.parametrize("annotation", [Size, Level | None, list[date], dict[str, datetime]], ids=str)
def test_the_shortcut_publishes_the_schema_that_pydantic_would(annotation):
    plain, full = (Shape(each, "validation").schema for each in (annotation, Annotated[annotation, Field()]))
    assert public_schema(plain, inputs=True) == public_schema(full, inputs=True)
