"""Rewrites the proto field paths in a server's error as the caller's Python names."""

import functools
import re
from typing import Any

from posenc._records import enum_names, record_class
from posenc._schemas import FILES, POOL

_POSITIONS = r"(\.range(\.start|\.length)?|\.(integers|reals)(\.values)?)?"

# For each call: how a path begins, as a regular expression, and the argument that it
# stands for. The first match counts. A field that is named as its argument is omitted.
_ARGUMENTS = {
    "GetRows": {"GetRows'?": "rows()", "GetTable": "table()"},
    "Encode": {
        "input": "x",
        f"(shared|token)_positions{_POSITIONS}": "positions",
        r"sequence_starts(\.starts)?": "starts",
    },
    "Embed": {"sequence_starts": "starts"},
    "BuildPositions": {
        r"segments\.lengths": "segments",
        r"(spans\[\d+\])\.(visual|text_tokens)": r"\1",
        r"spans\.(positions_per_second|advance)": r"\1",
    },
    "ResolveModel": {"config_json": "model"},
    "PlanExtension": {"config_json": "model"},
    "Plot": {"tensor_name": "name", "tensor|diagnosis": "subject"},
    "CreateTable": {r"(?:target|normal|zeros)\.(\w+)": r"\1", "spec": "values"},
    "PublishTable": {r"target\.(\w+)": r"\1"},
    "ResizeTable": {r"target\.(\w+)": r"\1", r"resampling(\.shape)?": "shape"},
}
_IN_EVERY_CALL = {f"positions{_POSITIONS}": "positions"}

# A quoted value, which stays as it is, or a word with any fields and indices after it.
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\w/.-])(GetRows\'|\w+(?:\.\w+|\[\d+\])*)')


def to_python_names(method: str, message: str) -> str:
    """Rewrites an error from a call such as "EncodingService/Encode"."""
    arguments = _ARGUMENTS.get(method.partition("/")[2], {}) | _IN_EVERY_CALL

    def rename(token: re.Match[str]) -> str:
        path = token[1]
        # Past the start, a plain word such as "input" is English and not a field.
        if path is None or (token.start() > 0 and re.fullmatch("[a-z]+", path)):
            return token[0]
        if path.startswith("spec."):
            return _spec_field(path)
        for pattern, argument in arguments.items():
            if start := re.match(rf"(?:{pattern})(?!\w)", path):
                return start.expand(argument) + path[start.end() :]
        return _enum_choices().get(path, path)

    return _TOKEN.sub(rename, message)


def _spec_field(path: str) -> str:
    """Turns `spec.rotary.yarn.factor` into `YarnScaling.factor`."""
    name, *fields = path.split(".")
    message = POOL.FindMessageTypeByName("posenc.v1.EncodingSpec")
    # The choice of a family or a scaling is a class in Python, and not a field.
    while fields and (field := message.fields_by_name.get(fields[0])):
        if field.containing_oneof is None or field.message_type is None:
            break
        message = field.message_type
        name, fields = record_class(message.name).__name__, fields[1:]
    return ".".join([name, *fields])


@functools.cache
def _enum_choices() -> dict[str, str]:
    """Such as "'interpolate'" for "PAST_END_INTERPOLATE"."""
    enums: list[Any] = [enum for f in FILES for enum in f.enum_types_by_name.values()]
    return {
        enum.values_by_number[number].name: repr(name)
        for enum in enums
        for number, name in enum_names(enum).items()
    }
