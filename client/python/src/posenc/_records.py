"""Frozen dataclasses that mirror messages, and the conversion both ways.

A record's fields have the names of the message's. An enum is its value's name in
lower case without the prefix, a list is a tuple, and an unset field is None. A field
with the name of a oneof holds whichever member is set.
"""

import dataclasses
import functools
import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from google.protobuf.descriptor import FieldDescriptor

from posenc._errors import FailedPreconditionError, InvalidArgumentError
from posenc._schemas import Message, message_class

_RECORD_CLASSES: dict[str, Any] = {}


class Record:
    """Subclasses name their message: `class Alibi(Record, message="AlibiSpec")`."""

    _message_name: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls, message: str | None = None) -> None:
        if message is not None:
            cls._message_name = message
            _RECORD_CLASSES[message] = cls


class Argument(Record):
    """A record that callers make. Its types are checked, and equal ones hash alike."""

    def __post_init__(self) -> None:
        given = _given_fields(self)
        message = make(self._message_name, **given)
        for name in given:
            object.__setattr__(self, name, read_field(message, name))

    def __repr__(self) -> str:
        given = (
            f"{field.name}={getattr(self, field.name)!r}"
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
        )
        return f"{type(self).__name__}({', '.join(given)})"


def make(message_name: str, /, **values: Any) -> Message:
    """Builds a message from plain values, records and other messages."""
    message = message_class(message_name)()
    for name, value in values.items():
        if value is not None:
            _set(message, name, value)
    return message


def record_class(message_name: str) -> Any:
    return _RECORD_CLASSES[message_name]


def to_message(record: Record) -> Message:
    return make(record._message_name, **_given_fields(record))


def from_message(message: Message) -> Any:
    if message.DESCRIPTOR.name == "EncodingSpec":
        return _read_spec(message)
    cls = record_class(message.DESCRIPTOR.name)
    return cls(**{name: read_field(message, name) for name in _defaults(cls)})


def read_field(message: Message, name: str) -> Any:
    oneof, field, is_repeated = _look_up(message.__class__, name)
    if oneof is not None:
        member = message.WhichOneof(name)
        return None if member is None else read_field(message, member)
    value = getattr(message, name)
    if is_repeated:
        if isinstance(value, Mapping):
            return dict(sorted(value.items()))
        return tuple(_read_value(field, item) for item in value)
    if field.has_presence and not message.HasField(name):
        return None
    return _read_value(field, value)


@functools.cache
def _look_up(message_type: Any, name: str) -> tuple[Any, Any, bool]:
    """The oneof or else the field of that name, and whether it is a list or a map."""
    if oneof := message_type.DESCRIPTOR.oneofs_by_name.get(name):
        return oneof, None, False
    empty = getattr(message_type(), name)
    is_repeated = _is_list(empty) or isinstance(empty, Mapping)
    return None, message_type.DESCRIPTOR.fields_by_name[name], is_repeated


@functools.cache
def _defaults(cls: Any) -> dict[str, Any]:
    """By field. Each is what an unset field reads as, or `dataclasses.MISSING`."""
    return {field.name: field.default for field in dataclasses.fields(cls)}


def _given_fields(record: Record) -> dict[str, Any]:
    # Not a subclass's defaults, which the server does not know.
    cls = record_class(record._message_name)
    return {
        name: value
        for name, default in _defaults(cls).items()
        if (value := getattr(record, name)) is not default
    }


def _read_value(field: Any, value: Any) -> Any:
    if field.message_type is not None:
        return from_message(value)
    if field.enum_type is None:
        return value
    if value == 0:
        return None
    return enum_names(field.enum_type).get(value, f"unknown_{value}")


def _read_spec(spec: Message) -> Any:
    # Without a setting that a newer server made, the spec would give another table.
    known = type(spec).FromString(spec.SerializeToString())
    known.DiscardUnknownFields()
    family = spec.WhichOneof("family")
    if family is None or known.ByteSize() != spec.ByteSize() or _has_new_choice(spec):
        raise FailedPreconditionError(
            "the spec has a setting that this package does not know; upgrade posenc"
        )
    return from_message(getattr(spec, family))


def _has_new_choice(message: Message) -> bool:
    """Whether an enum, at any depth, has a value that the schemas lack."""
    for field, value in message.ListFields():
        for item in value if _is_list(value) else [value]:
            if field.enum_type and item not in field.enum_type.values_by_number:
                return True
            if field.message_type and _has_new_choice(item):
                return True
    return False


def _is_list(field_value: Any) -> bool:
    return hasattr(field_value, "extend")


@functools.cache
def _enum_numbers(enum: Any) -> dict[str, int]:
    prefix = enum.values_by_number[0].name.removesuffix("UNSPECIFIED")
    return {
        value.name.removeprefix(prefix).lower(): value.number
        for value in enum.values
        if value.number != 0
    }


@functools.cache
def enum_names(enum: Any) -> dict[int, str]:
    return {number: name for name, number in _enum_numbers(enum).items()}


def _set(message: Message, name: str, value: Any) -> None:
    oneof, field, is_repeated = _look_up(message.__class__, name)
    if oneof is not None:
        field = _member_for(oneof, name, value)
    target = getattr(message, field.name)
    try:
        if is_repeated:
            items = value.tolist() if hasattr(value, "tolist") else value
            if isinstance(items, str | bytes) or not isinstance(items, Iterable):
                raise _wrong(name, value, "a list")
            target.extend([_convert_item(field, name, item) for item in items])
        elif field.message_type is not None:
            target.CopyFrom(_convert(field, name, value))
            target.SetInParent()
        else:
            setattr(message, field.name, _convert(field, name, value))
    except InvalidArgumentError:
        raise
    except (ValueError, OverflowError):
        raise _wrong(name, value, "a value that fits the field") from None


@functools.cache
def _members(group: Any) -> dict[Any, Any]:
    """The fields of a oneof or a message, by the record that each holds."""
    return {_RECORD_CLASSES[field.message_type.name]: field for field in group.fields}


def _member_for(group: Any, name: str, value: Any) -> Any:
    choices = _members(group)
    for cls, field in choices.items():
        if isinstance(value, cls):
            return field
    if isinstance(value, Record) and getattr(value, name, None) is not None:
        raise InvalidArgumentError(
            f"{name} is a {type(value).__name__}; use its attribute .{name}"
        )
    raise _wrong(name, value, _one_of(f"posenc.{c.__name__}" for c in choices))


def _convert_item(field: Any, name: str, item: Any) -> Any:
    if getattr(item, "ndim", None) == 0:
        item = item.item()
    converted = _convert(field, name, item)
    if isinstance(converted, float) and converted != item and not math.isnan(converted):
        raise InvalidArgumentError(
            f"{name} holds {item!r}, which would be rounded to {converted!r}; convert "
            "the values to float64 first"
        )
    return converted


def _convert(field: Any, name: str, value: Any) -> Any:
    if field.message_type is not None:
        return _convert_message(field.message_type, name, value)
    if field.enum_type is not None:
        choices = _enum_numbers(field.enum_type)
        # The command line writes sin-cos.
        word = value.replace("-", "_") if isinstance(value, str) else None
        if word not in choices:
            raise _wrong(name, value, _one_of(map(repr, choices)))
        return choices[word]
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    kind, wanted = _SCALARS.get(field.type, (numbers.Integral, "an integer"))
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise _wrong(name, value, wanted)
    return float(value) if kind is numbers.Real else value


_SCALARS: dict[int, tuple[Any, str]] = {
    FieldDescriptor.TYPE_BOOL: (bool, "True or False"),
    FieldDescriptor.TYPE_BYTES: (bytes, "bytes"),
    FieldDescriptor.TYPE_DOUBLE: (numbers.Real, "a number"),
    FieldDescriptor.TYPE_STRING: (str, "a string"),
}


def _convert_message(wanted: Any, name: str, value: Any) -> Message:
    if hasattr(value, "DESCRIPTOR"):
        if value.DESCRIPTOR.full_name == wanted.full_name:
            return value
    elif wanted.name == "EncodingSpec":
        family = _member_for(wanted, name, value)
        return make("EncodingSpec", **{family.name: value})
    elif isinstance(value, Record) and value._message_name == wanted.name:
        return to_message(value)
    shown = _RECORD_CLASSES.get(wanted.name)
    raise _wrong(name, value, f"a posenc.{shown.__name__}" if shown else "a spec")


def _one_of(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}"


def _wrong(name: str, value: Any, wanted: str) -> InvalidArgumentError:
    shown = repr(value)
    if len(shown) > 80:
        shown = shown[:77] + "..."
    return InvalidArgumentError(f"{name} is {shown}; use {wanted}")
