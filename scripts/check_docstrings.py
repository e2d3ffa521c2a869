"""Validate the docstring of every public callable with numpydoc, and its signature's types.

With arguments, only the names that start with one of them, such as ``rmtsym.models``.
"""

import inspect
import re
import sys
from functools import cached_property
from importlib import import_module

from numpydoc.validate import validate

MODULES = [
    "rmtsym",
    *(f"rmtsym.{name}" for name in ("laws", "matrices", "planar", "ensembles", "activations")),
    *(f"rmtsym.{name}" for name in ("covariance", "spikes", "inference", "models", "estimators")),
    *(f"rmtsym.{name}" for name in ("tracy_widom", "verification", "testing", "plotting")),
]
# Our summaries start on the first line, may be noun phrases or start with a symbol, and need no
# extended summary or "See Also". A type such as `bool` may be all there is to say of a result.
IGNORED = {"GL01", "GL02", "SS02", "SS05", "ES01", "SA01", "RT03", "PR08", "RT04"}
IGNORED_FOR_PROPERTIES = {"EX01", "RT01"}


def public_objects():
    """Each function and class, and each method and property that we define, under one name."""
    found = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            if callable(own := getattr(module, name)):
                found.setdefault(own, f"{module.__name__}.{name}")
    for cls, path in [*found.items()]:
        for base in cls.__mro__ if inspect.isclass(cls) else ():
            for name, member in vars(base).items() if base.__module__.startswith("rmtsym") else ():
                kinds = property, cached_property, classmethod, staticmethod
                is_api = inspect.isfunction(member) or isinstance(member, kinds)
                if is_api and name[0] != "_" and inspect.getattr_static(cls, name) is member:
                    found.setdefault(member, f"{path}.{name}")
    return found


def faults(own, path):
    ignored = {*IGNORED}
    if isinstance(own, property | cached_property):
        ignored |= IGNORED_FOR_PROPERTIES
    elif inspect.isclass(own) and issubclass(own, Exception):
        ignored |= {"PR01"}
    yield from (f"{code} {text}" for code, text in validate(path)["errors"] if code not in ignored)
    function = getattr(own, "fget", getattr(own, "func", getattr(own, "__func__", own)))
    function = function.__init__ if inspect.isclass(function) else function
    if re.search(r"\bAny\b", str(getattr(function, "__annotations__", ""))):
        yield "The signature has the type Any, which says nothing."


def main(prefixes):
    objects = {own: path for own, path in public_objects().items() if path.startswith(prefixes)}
    found = [f"{path}: {fault}" for own, path in objects.items() for fault in faults(own, path)]
    print(*found, f"{len(objects)} public objects, {len(found)} faults", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(tuple(sys.argv[1:]) or ("rmtsym",)))
