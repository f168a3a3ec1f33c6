"""The virtual machine's system: Debian sid, unpacked into `build/vm` with no root and no installer."""

import json
import lzma
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import unquote

PREFIX = (Path(__file__).parents[2] / "build" / "vm").resolve()
ROOT, KERNEL, INITRD = PREFIX / "root", PREFIX / "vmlinuz", PREFIX / "initrd"

_VERSIONS = PREFIX / "versions.json"
_PACKAGES = {
    # The kernel depends on some tool that makes an initrd. This one is the smallest, and is never run.
    *("linux-image-amd64", "tiny-initramfs", "busybox-static"),
    *("libegl1", "libgl1", "libgles2", "libvulkan1", "mesa-vulkan-drivers", "mesa-opencl-icd"),
    *("python3", "python3-cffi", "python3-numpy", "python3-rich"),
    *("python3-moderngl", "python3-pyopencl", "python3-pytest"),
}
# The shared folders need 9p, and Mesa's EGL takes dma-bufs only if there is a DRM device.
_MODULES = ("9p", "9pnet_virtio", "vgem")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def prepare() -> None:
    """Fetch the system unless it is there, and pack the files that the machine starts from."""
    if versions().keys() != _PACKAGES:
        print(f"Fetching Debian sid into {PREFIX}", flush=True)
        _VERSIONS.unlink(missing_ok=True)
        shutil.rmtree(ROOT, ignore_errors=True)
        _VERSIONS.write_text(json.dumps(_unpack()))
    (kernel,) = ROOT.glob("usr/lib/modules/*/vmlinuz")
    shutil.copy(kernel, KERNEL)
    _pack_initrd()


def versions() -> dict[str, str]:
    """The versions of the packages that were asked for, which sid changes from day to day."""
    return json.loads(_VERSIONS.read_text()) if _VERSIONS.exists() else {}


def _mirror() -> str:
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.run(query, check=True, capture_output=True, text=True).stdout.split()
    if not mirrors:
        raise SystemExit("apt knows no Debian mirror. `make vm` needs Debian, after `apt-get update`.")
    return mirrors[0]


def _unpack() -> dict[str, str]:
    ROOT.mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (ROOT / "usr" / name).mkdir(parents=True)
        (ROOT / name).symlink_to(f"usr/{name}")
    for name in ("dev", "proc", "sys", "tmp", "repository", "cache", "out"):
        (ROOT / name).mkdir()
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder)
        # apt downloads as a user of its own, who must be able to enter.
        state.chmod(0o755)
        for name in ("lists", "archives"):
            (state / name / "partial").mkdir(parents=True)
        (state / "status").touch()
        (state / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {_mirror()} sid main\n")
        settings = {
            "APT::Architecture": "amd64",
            "APT::Architectures": "amd64",
            "Acquire::Languages": "none",
            "Dir::Cache": state,
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State": state,
            "Dir::State::status": state / "status",
        }
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        fetch = [*apt, "install", "--download-only", "--no-install-recommends", *_PACKAGES]
        subprocess.run(fetch, check=True)
        found = {}
        for package in sorted(state.glob("archives/*.deb")):
            subprocess.run(["dpkg", "--extract", package, ROOT], check=True)
            name, version, _ = unquote(package.stem).split("_")
            found[name] = version
    return {name: version for name, version in found.items() if name in _PACKAGES}


def _in_loading_order(names, found: dict[str, bytes]) -> dict[str, bytes]:
    """Add each kernel module to `found`, after those that it depends on."""
    for name in names:
        if name not in found:
            (path,) = ROOT.glob(f"usr/lib/modules/*/kernel/**/{name}.ko.xz")
            module = lzma.decompress(path.read_bytes())
            needed = re.search(rb"\0depends=([^\0]*)", module)[1].decode()
            _in_loading_order(filter(None, needed.split(",")), found)
            found[name] = module
    return found


def _pack_initrd() -> None:
    with tempfile.TemporaryDirectory() as folder, INITRD.open("wb") as archive:
        files = Path(folder)
        shutil.copy(ROOT / "usr/bin/busybox", files)
        shutil.copy(Path(__file__).with_name("init"), files)
        for number, (name, module) in enumerate(_in_loading_order(_MODULES, {}).items()):
            (files / f"{number:02}-{name}.ko").write_bytes(module)
        names = "\n".join(path.name for path in files.iterdir()).encode()
        pack = ["cpio", "--create", "--format=newc", "--quiet"]
        subprocess.run(pack, input=names, stdout=archive, cwd=files, check=True)
