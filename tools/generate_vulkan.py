"""Writes the Vulkan declarations that crossbuf uses, from the registry.

    python tools/generate_vulkan.py [vk.xml]

Whatever the Vulkan package names (`vk.CreateBuffer`, `"VkSubmitInfo"`, `c.IMAGE_LAYOUT_GENERAL`) is declared.
Handles and opaque pointers become `uint64_t`, so that Python integers pass as they are.
"""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

PACKAGE = Path(__file__).parents[1] / "src" / "crossbuf" / "_apis" / "vulkan"
OUTPUT = PACKAGE / "generated.py"
REGISTRY = Path("/usr/share/vulkan/registry/vk.xml")
PLATFORM_TYPES = {"HANDLE": "uint64_t", "LPCWSTR": "uint64_t", "DWORD": "uint32_t"}


def for_vulkan(elements):
    return [element for element in elements if "vulkan" in element.get("api", "vulkan").split(",")]


class Registry:
    def __init__(self, path):
        root = ElementTree.parse(path).getroot()
        self.types = {t.get("name") or t.findtext(".//name"): t for t in for_vulkan(root.find("types"))}
        self.commands = {
            c.get("name") or c.findtext("proto/name"): c for c in for_vulkan(root.find("commands"))
        }
        self.constants = {}
        for parent in (*root.findall("enums"), *root.findall("feature"), *root.find("extensions")):
            for enum in for_vulkan(parent.iter("enum")):
                if (value := self._value(enum, parent)) is not None:
                    self.constants.setdefault(enum.get("name"), value)
        self.structs = {}

    @staticmethod
    def _value(enum, parent):
        if enum.get("bitpos"):
            return 1 << int(enum.get("bitpos"))
        if enum.get("offset"):
            number = int(enum.get("extnumber") or parent.get("number"))
            value = 1_000_000_000 + (number - 1) * 1000 + int(enum.get("offset"))
            return -value if enum.get("dir") else value
        text = enum.get("value", "")
        if complement := re.fullmatch(r"\(~(\d)U(LL)?\)", text):
            return ~int(complement[1]) % (1 << (64 if complement[2] else 32))
        return int(text, 0) if re.fullmatch(r"-?(0x[0-9A-Fa-f]+|\d+)", text) else enum.get("alias")

    def constant(self, name):
        value = self.constants[name]
        return self.constant(value) if isinstance(value, str) else value

    def c_type(self, name):
        element = self.types[name]
        if element.get("alias"):
            return self.c_type(element.get("alias"))
        category = element.get("category")
        if category == "handle":
            return "uint64_t"
        if category in ("bitmask", "basetype"):
            return self.c_type(element.findtext("type"))
        if category in ("struct", "union"):
            self.add_struct(name)
        return {"enum": "int32_t", "funcpointer": "uint64_t"}.get(category) or PLATFORM_TYPES.get(name, name)

    def declaration(self, element):
        """The type, the name and any array bounds of a member or parameter."""
        name, kind = element.findtext("name"), element.findtext("type")
        stars = "*" * (element.find("type").tail or "").count("*")
        bounds = (element.find("name").tail or "") + "".join(
            f"{self.constant(e.text)}]" for e in element.findall("enum")
        )
        opaque = kind == "VkAllocationCallbacks" or (kind == "void" and stars and name != "pNext")
        text = f"uint64_t {stars[1:]}" if opaque else f"{self.c_type(kind)} {stars}"
        return text, name, bounds.strip()

    def add_struct(self, name):
        if name not in self.structs:
            members = for_vulkan(self.types[name].findall("member"))
            self.structs[name] = (
                ["".join(self.declaration(member)) for member in members],
                members[0].get("values"),
            )

    def signature(self, name):
        command = self.commands[name]
        if command.get("alias"):
            return self.signature(command.get("alias"))
        parameters = [self.declaration(parameter) for parameter in for_vulkan(command.findall("param"))]
        listed = ", ".join((kind + "*" * bool(bounds)).strip() for kind, _, bounds in parameters)
        return f"{self.c_type(command.findtext('proto/type'))}({listed})"


def generate(path):
    registry = Registry(path)
    source = "".join(file.read_text() for file in sorted(PACKAGE.glob("*.py")) if file != OUTPUT)

    def named(pattern):
        return sorted(set(re.findall(pattern, source)))

    functions = named(r"""(?:\bvk\.|\bvk_instance\.|["']vk)([A-Z]\w+)""")
    signatures = {name: registry.signature(f"vk{name}") for name in functions}
    for name in named(r"""["'](Vk[A-Z]\w+)["'\[ ]"""):
        registry.c_type(name)

    lines = ['"""Generated from the Vulkan registry by tools/generate_vulkan.py. Do not edit."""', ""]
    lines += ["# fmt: off", "# ruff: noqa: E501", ""]
    lines += [f"{name} = {registry.constant(f'VK_{name}')}" for name in named(r"\bc\.([A-Z][A-Z0-9_]+)")]
    lines += ["", 'STRUCTS = """']
    lines += [
        f"typedef {registry.types[name].get('category')} {{ {'; '.join(members)}; }} {name};"
        for name, (members, _) in registry.structs.items()
    ]
    lines += ['"""', "", "STRUCTURE_TYPES = {"]
    lines += [
        f'    "{name}": {registry.constant(tag)},' for name, (_, tag) in registry.structs.items() if tag
    ]
    lines += ["}", "", "SIGNATURES = {"]
    lines += [f'    "{name}": "{signature}",' for name, signature in signatures.items()]
    return "\n".join([*lines, "}", ""])


if __name__ == "__main__":
    OUTPUT.write_text(generate(sys.argv[1] if len(sys.argv) > 1 else REGISTRY))
