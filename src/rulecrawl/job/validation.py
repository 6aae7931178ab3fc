"""Turns plain data into job models, or says exactly where it is wrong."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from rulecrawl.job.job_file import MAX_DEPTH
from rulecrawl.model.errors import JobError, unknown

T = TypeVar("T")

_WORDS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "keys and values",
    type(None): "nothing",
}


def validate(data: Any, model: type[T], place: str = "") -> T:
    if _is_deeper_than(MAX_DEPTH, data):
        raise JobError(place, f"nested deeper than {MAX_DEPTH} levels")
    try:
        return msgspec.convert(data, model)
    except msgspec.ValidationError as error:
        # msgspec's own path leaves out the names of pages and fields.
        from msgspec.inspect import type_info

        _find_mistake(data, type_info(model), place)
        raise JobError(place, str(error)) from None


def _is_deeper_than(limit: int, data: Any) -> bool:
    if not isinstance(data, (dict, list)):
        return False
    inside = data.values() if isinstance(data, dict) else data
    return limit < 0 or any(_is_deeper_than(limit - 1, value) for value in inside)


def _find_mistake(data: Any, expected: Any, place: str) -> None:
    from msgspec import inspect

    if isinstance(expected, inspect.AnyType):
        return
    choices = expected.types if isinstance(expected, inspect.UnionType) else [expected]
    fitting = [choice for choice in choices if type(data) in _python_types(choice)]
    if not fitting:
        raise JobError(place, _mismatch(data, choices))
    match fitting[0]:
        case inspect.StructType(fields=fields):
            known = {field.encode_name: field for field in fields}
            for key, value in data.items():
                if key not in known:
                    raise JobError(place, unknown("key", str(key), known))
                _find_mistake(value, known[key].type, _inside(place, key))
            for key, field in known.items():
                if field.required and key not in data:
                    raise JobError(place, f'the key "{key}" is missing')
        case inspect.DictType(value_type=value_type):
            for key, value in data.items():
                _find_mistake(value, value_type, _inside(place, key))
        case inspect.ListType(item_type=item_type):
            for index, item in enumerate(data):
                _find_mistake(item, item_type, _inside(place, index))
        case inspect.LiteralType(values=values) if data not in values:
            words = [msgspec.json.encode(value).decode().strip('"') for value in (data, *values)]
            raise JobError(place, unknown("value", words[0], words[1:]))
        case inspect.IntType() | inspect.FloatType() as number:
            _check_range(data, number, place)


def _python_types(expected: Any) -> tuple[type, ...]:
    from msgspec import inspect

    if isinstance(expected, inspect.LiteralType):
        return tuple({type(value) for value in expected.values})
    accepted: dict[type, tuple[type, ...]] = {
        inspect.BoolType: (bool,),
        inspect.IntType: (int,),
        inspect.FloatType: (float, int),
        inspect.StrType: (str,),
        inspect.ListType: (list, tuple),
        inspect.DictType: (dict,),
        inspect.StructType: (dict,),
        inspect.NoneType: (type(None),),
    }
    return accepted[type(expected)]


def _mismatch(data: Any, choices: Iterable[Any]) -> str:
    kinds = [_python_types(choice)[0] for choice in choices]
    wanted = " or ".join(dict.fromkeys(_WORDS[kind] for kind in kinds if kind is not type(None)))
    if data is None:
        return f'expected {wanted}, but it is empty. Quote a value that starts with "#".'
    if isinstance(data, (list, dict)):
        return f"expected {wanted}, not {_WORDS[list if isinstance(data, list) else dict]}"
    hint = ". Put it in quotes." if str in kinds else ""
    return f"expected {wanted}, not {data!r}{hint}"


def _check_range(number: float, limits: Any, place: str) -> None:
    if limits.gt is not None and not number > limits.gt:
        raise JobError(place, f"must be more than {limits.gt:g}, not {number}")
    if limits.ge is not None and not number >= limits.ge:
        raise JobError(place, f"must be at least {limits.ge:g}, not {number}")
    if limits.le is not None and not number <= limits.le:
        raise JobError(place, f"must be at most {limits.le:g}, not {number}")


def _inside(place: str, key: object) -> str:
    return f"{place}.{key}" if place else str(key)
