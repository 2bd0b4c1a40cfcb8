"""bundle.py PREFIX: makes an installed tree independent of the conda environment that runs this.

The shared libraries that it needs are copied to lib/jitkeep, under names that nothing else has, and
the licences of all that it contains to share/doc/jitkeep/licenses.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ENVIRONMENT = Path(sys.prefix)
# The packages whose code is compiled or linked into our own files.
BUILT_IN = "cli11 fmt libboost-headers libopenssl-static llvmdev mlir nlohmann_json spdlog xxhash"


def output_of(tool: str, *arguments: str | Path) -> str:
    return subprocess.check_output([ENVIRONMENT / "bin" / tool, *arguments], text=True)


def binutil(name: str, *arguments: str | Path) -> str:
    return output_of(f"x86_64-conda-linux-gnu-{name}", *arguments)


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.originals: dict[str, Path] = {}

    def link(self, file: Path, from_system: set[str], *other_folders: Path) -> list[Path]:
        """Points the file at copies of its libraries, and gives those."""
        copies = []
        for name in output_of("patchelf", "--print-needed", file).split():
            if name not in from_system and (ENVIRONMENT / "lib" / name).exists():
                copies.append(self._copy_of(name))
                output_of("patchelf", "--replace-needed", name, copies[-1].name, file)
        folders = [os.path.relpath(each, file.parent) for each in (self.folder, *other_folders)]
        output_of("patchelf", "--set-rpath", ":".join(f"$ORIGIN/{f}" for f in folders), file)
        return copies

    def _copy_of(self, name: str) -> Path:
        copy = self.folder / name.replace(".so", "-jitkeep.so", 1)
        if name not in self.originals:
            self.originals[name] = (ENVIRONMENT / "lib" / name).resolve()
            self.folder.mkdir(exist_ok=True)
            copy.unlink(missing_ok=True)  # A program may be running it.
            binutil("strip", "--strip-unneeded", "-o", copy, self.originals[name])
            output_of("patchelf", "--set-soname", copy.name, copy)
            self.link(copy, {"libgcc_s.so.1"})
        return copy


def hide_symbols(dependency: Path, users: list[Path]) -> None:
    """Renames them, as the process may have another version of the same library."""
    names = binutil("nm", "--dynamic", "--defined-only", "--just-symbols", dependency).split()
    with tempfile.NamedTemporaryFile("w") as pairs:
        pairs.writelines(f"{name} jitkeep_{name}\n" for name in names)
        pairs.flush()
        for file in (dependency, *users):
            output_of("patchelf", "--rename-dynamic-symbols", pairs.name, file)


def copy_licences(folder: Path, libraries: list[Path]) -> None:
    files = {str(library.relative_to(ENVIRONMENT.resolve())) for library in libraries}
    records = (json.loads(file.read_text()) for file in ENVIRONMENT.glob("conda-meta/*.json"))
    packages = {record["name"]: record for record in records}
    for name, package in packages.items():
        if name not in BUILT_IN.split() and files.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["extracted_package_dir"])
        found = [*unpacked.glob("info/licenses"), *unpacked.glob("share/licenses")]
        if not found:
            sys.exit(f"bundle.py: there is no licence in {unpacked}; remove build/conda, and retry")
        shutil.copytree(found[0], folder / name, dirs_exist_ok=True)
    # libstdc++ comes with its exception to the GPL, but not with the GPL itself.
    linker = Path(packages["ld_impl_linux-64"]["extracted_package_dir"])
    shutil.copy(linker / "info/licenses/COPYING3", folder / "libstdcxx")


def main(prefix: Path) -> None:
    bundle = Bundle(prefix / "lib/jitkeep")
    runtime = {"libgcc_s.so.1", "libstdc++.so.6"}
    libraries = list({file.resolve() for file in prefix.glob("lib/libjitkeep.so*")})
    programs = [*prefix.glob("bin/cachectl"), *prefix.glob("libexec/jitkeep/*")]
    in_process = [copy for library in libraries for copy in bundle.link(library, runtime)]
    for module in prefix.glob("_core.*.so"):
        bundle.link(module, runtime, prefix / "lib")
    for program in programs:
        bundle.link(program, {"libgcc_s.so.1"})
    for dependency in in_process:
        hide_symbols(dependency, libraries + programs)
    copy_licences(prefix / "share/doc/jitkeep/licenses", list(bundle.originals.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
