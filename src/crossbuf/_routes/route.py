"""The planner's answer, as users see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Route:
    """How a resource is shared with one device.

    Attributes:
        name: `"external"`, `"registered"`, `"mapped"` or `"staged"`; `"direct"` for the home's own context.
        copies: How many copies an `access` makes each way.
        on_device: Whether the data avoids a staging buffer on the host.
        blocks: Whether the host waits during a hand-over.
        stable: Whether a block's array stays addressable after the block.
        rejected: Why each better route was not taken, by its name.
        detail: Why this route makes copies, if it does.
        wait_reason: Why the host waits, on an `"external"` route that has no semaphores.
    """

    name: str
    copies: int
    on_device: bool
    blocks: bool
    stable: bool
    rejected: Mapping[str, str] = field(hash=False)
    detail: str = ""
    wait_reason: str = ""

    def __str__(self) -> str:
        copies = {0: "no copy", 1: "1 copy each way"}.get(self.copies, f"{self.copies} copies each way")
        facts = [
            copies + ("" if self.on_device else " through the host"),
            "the host waits" if self.blocks else "no host wait",
            "stable address" if self.stable else "addressable only inside a block",
        ]
        lines = [f"{self.name}: {', '.join(facts)}"]
        lines += [f"  copies because {self.detail}"] if self.detail else []
        lines += [f"  waits because {self.wait_reason}"] if self.wait_reason else []
        lines += [f"  not {name}: {reason}" for name, reason in self.rejected.items()]
        return "\n".join(lines)
