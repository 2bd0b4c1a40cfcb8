"""The programs and libraries that the package carries."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parent


def advice_on_missing_libraries() -> str | None:
    """Names the system packages that the loader misses for any of them."""
    parts = [*_PACKAGE.glob("lib/*.so*"), *_PACKAGE.glob("libexec/jitkeep/*")]
    try:
        listing = subprocess.run(
            ["ldd", *parts, _PACKAGE / "bin" / "cachectl"],
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        ).stdout
    except OSError:
        return None
    missing = sorted(set(re.findall(r"(\S+) => not found", listing)))
    if not missing:
        return None
    # Debian names a library's package after its file, with exceptions.
    packages = [
        "zlib1g" if file == "libz.so.1" else file.replace(".so.", "").replace("icuuc", "icu")
        for file in missing
    ]
    return (
        f"jitkeep needs {', '.join(missing)}, which this system lacks. "
        f"On Debian: apt-get install {' '.join(packages)}"
    )


def run_cachectl() -> None:
    if advice := advice_on_missing_libraries():
        sys.exit(advice)
    program = str(_PACKAGE / "bin" / "cachectl")
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # By Python, and exec would keep that.
        signal.signal(ignored, signal.SIG_DFL)
    if "doctor" in sys.argv:  # It lists the frameworks of this Python.
        os.environ["_JITKEEP_PYTHON"] = sys.executable
    os.execv(program, [program, *sys.argv[1:]])
