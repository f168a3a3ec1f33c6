"""Boots the virtual machine, which is emulated and has no network, to run one shell script."""

import subprocess
from pathlib import Path

from . import system

REPOSITORY = Path(__file__).resolve().parents[2]
_TIME_LIMIT = 2 * 3600


def run(script: str, out: Path) -> int:
    """Run `script` in the repository's root, with `out` as the folder /out, and return its exit status."""
    system.prepare()
    cache = system.PREFIX / "cache"
    cache.mkdir(exist_ok=True)
    (out / "command").write_text(script)
    command = [
        *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-m", "3072", "-nic", "none"),
        *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-kernel", system.KERNEL, "-initrd", system.INITRD),
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
    ]
    for tag, path in {"root": system.ROOT, "repository": REPOSITORY, "cache": cache, "out": out}.items():
        access = "" if tag in ("cache", "out") else ",readonly=on"
        command += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none{access}"]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=_TIME_LIMIT)
    if not (out / "status").exists():
        raise SystemExit("The virtual machine stopped before its script ended. Its console is above.")
    return int((out / "status").read_text())
