"""Which GPU a context runs on."""

from typing import NamedTuple


class Identity(NamedTuple):
    """Whichever of a GPU's names an API gives. Indices and marketing names differ between APIs."""

    uuid: bytes | None = None
    luid: bytes | None = None
    # Domain, bus, device and function.
    pci: tuple[int, int, int, int] | None = None

    @property
    def known(self) -> bool:
        return any(name is not None for name in self)

    def matches(self, other: "Identity") -> bool:
        return any(ours is not None and ours == theirs for ours, theirs in zip(self, other, strict=True))
