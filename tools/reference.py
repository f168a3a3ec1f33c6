"""Writes docs/reference.md from the docstrings of the public names: `python -m tools.reference`."""

import inspect
import re
import textwrap
from pathlib import Path

import crossbuf

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
MADE_BY_CROSSBUF = ("Buffer", "Image", "Device", "Route", "Publisher", "Subscriber", "Frame")
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)", re.MULTILINE)


def markdown(obj):
    def section(match):
        body = re.sub(r"\n +", " ", textwrap.dedent(match[2])).strip()
        if match[1] == "Returns":
            return f"Returns: {' '.join(body.split())}\n"
        label = "Raises " if match[1] == "Raises" else ""
        return re.sub(r"(?m)^(\w+): ", rf"- {label}`\1`: ", body) + "\n"

    return SECTION.sub(section, inspect.cleandoc(obj.__doc__ or "")).strip()


def call(name, obj):
    """The signature without annotations."""
    signature = inspect.signature(obj)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}"


def members(kind):
    return {
        name: member
        for base in reversed(kind.__mro__)
        if base.__module__.startswith("crossbuf")
        for name, member in vars(base).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    }


def is_made_by_users(kind):
    return not issubclass(kind, BaseException) and kind.__name__ not in MADE_BY_CROSSBUF


def describe_class(name, kind, described):
    lines = [f"## {name}", f"`{call(name, kind)}`" if is_made_by_users(kind) else "", markdown(kind)]
    own = {key: member for key, member in members(kind).items() if member not in described}
    if inherited := {described[member] for member in members(kind).values() if member in described}:
        lines.append(
            f"It also has the members of {' and '.join(f'`{other}`' for other in sorted(inherited))}."
        )
    properties = {key: member for key, member in own.items() if isinstance(member, property)}
    notes = (
        f"- `{key}`" + (f": {' '.join(member.__doc__.split())}" if member.__doc__ else "")
        for key, member in properties.items()
    )
    lines.append("\n".join(notes))
    for key, member in own.items():
        described[member] = name
        if key not in properties:
            lines += [f"### {name}.{key}", f"`{call(key, member)}`", markdown(member)]
    return lines


def generate():
    public = {name: getattr(crossbuf, name) for name in crossbuf.__all__}
    lines = ["# Reference", "<!-- Generated from the docstrings by tools/reference.py -->"]
    lines.append("Everything public is here, and in `crossbuf.__all__`. Submodules are private.")
    described = {}

    def order(name):
        kind = public[name]
        is_class = inspect.isclass(kind)
        return is_class, is_class and issubclass(kind, BaseException), name not in ("Buffer", "Device"), name

    for name in sorted(public, key=order):
        if inspect.isclass(obj := public[name]):
            lines += describe_class(name, obj, described)
        else:
            lines += [f"## {name}", f"`{call(name, obj)}`", markdown(obj)]
    return "\n\n".join(filter(None, lines)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(generate())
