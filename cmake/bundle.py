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
FROM_SYSTEM = {"libgcc_s.so.1", "libstdc++.so.6"}
# The packages whose code is compiled or linked into our own files.
BUILT_IN = (
    "cli11 fmt libboost-headers libopenssl-static libstdcxx llvmdev mlir nlohmann_json rocksdb "
    "spdlog xxhash"
)


def output_of(tool: str, *arguments: str | Path) -> str:
    return subprocess.check_output([ENVIRONMENT / "bin" / tool, *arguments], text=True)


def binutil(name: str, *arguments: str | Path) -> str:
    return output_of(f"x86_64-conda-linux-gnu-{name}", *arguments)


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.originals: dict[str, Path] = {}

    def link(self, file: Path, *other_folders: Path) -> list[Path]:
        """Points the file at copies of its libraries, and gives those."""
        copies = []
        for name in output_of("patchelf", "--print-needed", file).split():
            if name not in FROM_SYSTEM and (ENVIRONMENT / "lib" / name).exists():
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
            if name.startswith("libicuuc"):
                use_the_older_wait(copy)
            output_of("patchelf", "--set-soname", copy.name, copy)
            self.link(copy)
        return copy


def use_the_older_wait(icu: Path) -> None:
    """All that it takes from GCC 12's runtime is a condition_variable::wait without `noexcept`."""
    content = icu.read_bytes().replace(b"GLIBCXX_3.4.30", b"GLIBCXX_3.4.11")
    # The table of needed versions has their ELF hashes too, and comes before any code.
    new, old = (number.to_bytes(4, "little") for number in (0x0297F840, 0x0297F861))
    icu.write_bytes(content.replace(new, old, 1))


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
    for record in ENVIRONMENT.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if package["name"] not in BUILT_IN.split() and files.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["extracted_package_dir"])
        found = [*unpacked.glob("info/licenses"), *unpacked.glob("share/licenses")]
        if not found:
            sys.exit(f"bundle.py: there is no licence in {unpacked}; remove build/conda, and retry")
        shutil.copytree(found[0], folder / package["name"], dirs_exist_ok=True)


def main(prefix: Path) -> None:
    bundle = Bundle(prefix / "lib/jitkeep")
    libraries = list({file.resolve() for file in prefix.glob("lib/libjitkeep.so*")})
    programs = [*prefix.glob("bin/cachectl"), *prefix.glob("libexec/jitkeep/*")]
    in_process = [copy for library in libraries for copy in bundle.link(library)]
    for module in prefix.glob("_core.*.so"):
        bundle.link(module, prefix / "lib")
    for program in programs:
        bundle.link(program)
    for dependency in in_process:
        hide_symbols(dependency, libraries + programs)
    copy_licences(prefix / "share/doc/jitkeep/licenses", list(bundle.originals.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
