"""Pins what users' programs may depend on. A line of surface.txt may be added to, but never lost."""

import inspect
from dataclasses import fields, is_dataclass
from pathlib import Path

import crossbuf
from tools.reference import call, is_made_by_users

PINNED = Path(__file__).with_name("surface.txt")


def class_surface(name, kind):
    bases = [base.__name__ for base in kind.__mro__[1:] if base.__name__ in crossbuf.__all__]
    builtin = [
        base.__name__ for base in kind.__bases__ if base.__module__ == "builtins" and base is not object
    ]
    yield (call(name, kind) if is_made_by_users(kind) else name) + "".join(
        f" < {base}" for base in bases + builtin
    )
    inherited = dir(OSError) if issubclass(kind, BaseException) else ()
    names = {*dir(kind), *(field.name for field in (fields(kind) if is_dataclass(kind) else ()))}
    for member in sorted(names.difference(inherited)):
        if not member.startswith("_"):
            value = getattr(kind, member, None)
            yield call(f"{name}.{member}", value) if inspect.isfunction(value) else f"{name}.{member}"


def surface():
    for name in sorted(crossbuf.__all__):
        obj = getattr(crossbuf, name)
        yield from class_surface(name, obj) if inspect.isclass(obj) else [call(name, obj)]


def test_the_public_surface_is_the_pinned_one():
    assert list(surface()) == PINNED.read_text().splitlines()


def test_every_submodule_is_private():
    modules = [path.stem for path in Path(crossbuf.__file__).parent.iterdir() if path.name != "py.typed"]
    assert [name for name in modules if not name.startswith("_")] == []
