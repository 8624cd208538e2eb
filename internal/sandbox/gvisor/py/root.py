"""Copies this Python, the named modules and what they need into a sandbox's root.

The arguments are a cache folder and the modules. It prints the root, which is
named after its files, so an upgrade of any of them makes a new one.
"""

import hashlib
import importlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

STDLIB = Path(sysconfig.get_path("stdlib"))
# The machine's own packages and settings, and what only a build or a test needs.
LEFT_OUT = re.compile(r"site-packages|dist-packages|sitecustomize\..*|config-3\..*|test|idlelib|ensurepip")


def files_under(top: Path) -> Iterator[Path]:
    if top.is_file():
        yield top
    for folder, folders, names in os.walk(top):
        if top == STDLIB:
            folders[:] = [name for name in folders if not LEFT_OUT.fullmatch(name)]
            names = [name for name in names if not LEFT_OUT.fullmatch(name)]
        yield from (path for name in names if (path := Path(folder, name)).is_file())


def packages(imports: list[str]) -> Iterator[Path]:
    """Gives each package, outside the standard library, that the imports load."""
    before = set(sys.modules)
    for name in imports:
        importlib.import_module(name)
    for name in {name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names:
        module = sys.modules.get(name)
        for place in getattr(module, "__path__", None) or [getattr(module, "__file__", None)]:
            if place:
                yield Path(place)
                # A wheel keeps its metadata and its shared libraries beside the package.
                yield from Path(place).parent.glob(f"{name}-*-info")
                yield from Path(place).parent.glob(f"{name}.libs")


def libraries(programs: list[Path]) -> set[Path]:
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    return {Path(os.path.normpath(path)) for path in re.findall(r"(/\S+) \(0x", listing)}


def needed(imports: list[str]) -> list[Path]:
    tops = [STDLIB, Path(sys.executable), Path(sys.prefix, "pyvenv.cfg"), Path("/usr/share/zoneinfo"), *packages(imports)]
    files = {path for top in tops for path in files_under(top) if path.name != "localtime"}
    files |= libraries([Path(sys.executable), *(path for path in files if path.suffix == ".so")])
    # The C library loads this one by itself, to end a thread.
    files |= {path for c in files if c.name == "libc.so.6" for path in c.parent.glob("libgcc_s.so.1")}
    return sorted(files)


def copy(files: list[Path], root: Path) -> None:
    os.umask(0o022)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        draft = Path(scratch, "root")
        for name in ("dev", "proc", "sys", "tmp"):
            (draft / name).mkdir(parents=True)
        for path in files:
            target = draft / path.relative_to("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, target)  # with its time, or compiled modules would be stale
        try:
            draft.rename(root)
        except OSError:
            if not root.is_dir():  # else another gateway was first
                raise


def main(cache: str, *imports: str) -> None:
    files = needed(list(imports))
    listing = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]
    root = Path(cache, hashlib.sha256(ascii(listing).encode()).hexdigest()[:16])
    if not root.is_dir():
        root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        copy(files, root)
    print(root)


main(*sys.argv[1:])
