"""Home Assistant's value templates. They come from the network, so they get a sandbox, no loops and little memory.

Where Home Assistant would put a default such as 0 in the place of a missing value, these give no value.
"""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from math import ceil, floor, isfinite
from typing import Any, TypeVar

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from vedette_models.errors import VedetteError

Result = TypeVar("Result")
MAX_CHARACTERS = 2000
MAX_NODES = 300
MAX_RESULT_CHARACTERS = 32_768  # of any step
MAX_DIGITS = 12
STATEMENTS = (nodes.Output, nodes.If, nodes.Assign)
METHODS = {"get", "keys", "lower", "upper", "strip", "lstrip", "rstrip", "split", "startswith", "endswith"}
JINJA_FILTERS = ("abs", "first", "last", "length", "list", "lower", "upper", "max", "min", "string", "trim")
_GROWING = (nodes.Add, nodes.Mul, nodes.Concat, nodes.List, nodes.Tuple, nodes.Dict, nodes.Call, nodes.Filter)


class TemplateError(VedetteError):
    pass


class Template:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise TemplateError(f"a template has up to {MAX_CHARACTERS:,} characters")
        try:
            tree = _SANDBOX.parse(text)
            _check(tree)
            self._template = _SANDBOX.from_string(_Bounding().visit(tree).set_environment(_SANDBOX))
        except (jinja2.TemplateError, RecursionError, SyntaxError, ValueError, MemoryError) as error:
            raise TemplateError(f"its template cannot be used: {str(error)[:100]}") from None

    def render(self, text: str, content: object) -> str | None:
        """None if the message has nothing for it."""
        variables = {"value": text} if content is None else {"value": text, "value_json": content}
        try:
            return _bounded(self._template.render(variables)).strip() or None
        except Exception:  # a stranger's expression can raise anything
            return None


compiled = lru_cache(maxsize=1024)(Template)


def _check(tree: nodes.Template) -> None:
    parts = list(tree.find_all(nodes.Node))
    if len(parts) > MAX_NODES:
        raise ValueError("it is too long")
    for part in parts:
        if isinstance(part, nodes.Stmt) and not isinstance(part, STATEMENTS):
            raise ValueError("only `if` and `set` are allowed, and no loops")
        if isinstance(part, nodes.Filter) and part.name not in _SANDBOX.filters:
            raise ValueError(f"there is no filter {part.name!r}")
        if isinstance(part, nodes.Call):
            name = getattr(part.node, "attr", None) or getattr(part.node, "name", "")
            if name not in {*METHODS, "replace", *_SANDBOX.globals}:
                raise ValueError(f"there is no function {name!r}")


class _Bounding(NodeTransformer):
    """Puts a check of its size around each step that can make something larger."""

    def generic_visit(self, node: nodes.Node, *arguments: Any, **options: Any) -> nodes.Node:
        node = super().generic_visit(node, *arguments, **options)
        if isinstance(node, _GROWING) and getattr(node, "ctx", "load") == "load":
            return nodes.Filter(node, "bounded", [], [], None, None, lineno=node.lineno)
        return node


def _bounded(value: Result) -> Result:
    if not isinstance(value, jinja2.Undefined) and len(str(value)) > MAX_RESULT_CHARACTERS:
        raise OverflowError
    return value


def _replace(text: object, old: str, new: str) -> str:
    if len(new) > MAX_DIGITS:
        raise OverflowError
    return str(text).replace(old, new)


def _format(pattern: str, value: float) -> str:
    if not re.fullmatch(r"%0?\d?(\.\d)?[dfgs]", pattern):
        raise ValueError
    return pattern % value


def _float(value: Any, default: object = None) -> float:
    return float(value)


def _int(value: Any, default: object = None, base: int = 10) -> int:
    return int(float(value)) if base == 10 else int(value[:32], base)


def _round(value: Any, precision: int = 0, method: str = "common", default: object = None) -> float:
    factor = 10.0 ** max(-MAX_DIGITS, min(precision, MAX_DIGITS))
    rounding: dict[str, Callable[[float], int]] = {"ceil": ceil, "floor": floor}
    result = rounding.get(method, round)(float(value) * factor) / factor
    return int(result) if precision == 0 else result


def _default(value: Any, default: Any = "", boolean: bool = False) -> Any:
    is_missing = isinstance(value, jinja2.Undefined) or (boolean and value in (None, ""))
    if is_missing and (isinstance(default, bool) or _is_number(default)):
        raise LookupError
    return default if is_missing else value


def _is_number(value: Any) -> bool:
    try:
        return isfinite(float(value))
    except (TypeError, ValueError, jinja2.UndefinedError):
        return False


def _is_defined(value: Any) -> Any:
    if isinstance(value, jinja2.Undefined):
        raise LookupError
    return value


def _bool(value: Any, default: object = None) -> bool:
    words = dict.fromkeys(("true", "yes", "on", "enable"), True) | dict.fromkeys(
        ("false", "no", "off", "disable"), False
    )
    return bool(float(value)) if _is_number(value) else words[value.lower()]


def _iif(condition: Any, if_true: Any = True, if_false: Any = False) -> Any:
    return if_true if condition else if_false


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "%", "**"})

    def __init__(self) -> None:
        super().__init__(undefined=jinja2.StrictUndefined, optimized=False)
        functions: dict[str, Any] = {"float": _float, "int": _int, "bool": _bool, "iif": _iif, "is_number": _is_number}
        self.globals = functions | {"min": min, "max": max}
        self.tests["is_number"] = _is_number
        del self.tests["even"], self.tests["odd"], self.tests["divisibleby"]  # they would apply % to a text
        self.filters = {name: self.filters[name] for name in JINJA_FILTERS} | functions
        self.filters |= {"bounded": _bounded, "default": _default, "d": _default, "is_defined": _is_defined}
        self.filters |= {"round": _round, "replace": _replace, "format": _format, "from_json": json.loads}
        self.filters["multiply"] = lambda value, factor: float(value) * factor
        self.filters["bitwise_and"] = lambda value, mask: value & mask

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise TypeError
        return super().call_binop(context, operator, float(left) if operator == "**" else left, right)

    def call(__self, __context: Context, __obj: Any, *arguments: Any, **options: Any) -> Any:  # noqa: N805
        owner = getattr(__obj, "__self__", None)
        if isinstance(owner, str) and __obj.__name__ == "replace":
            return _replace(owner, *arguments)
        if not (__obj in __self.globals.values() or (isinstance(owner, str | dict) and __obj.__name__ in METHODS)):
            raise TypeError
        return __obj(*arguments, **options)


_SANDBOX = _Sandbox()
