"""What benchmarks and accuracy runs share: where data, caches and peers are, and peak memory."""

import os
import subprocess
import sys
from pathlib import Path

PEERS = Path(__file__).parent / ".peers"

# A child starts with its parent's high-water mark, so a small launcher stands between the two.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class Unavailable(SystemExit):
    """Data or a peer is missing. It ends a script with its message, and skips a benchmark."""


def data_folder() -> Path:
    if not os.environ.get("SLEMPOSE_DATA"):
        raise Unavailable("set SLEMPOSE_DATA to the folder of data sets (docs/datasets.md)")
    return Path(os.environ["SLEMPOSE_DATA"])


def cache_folder() -> Path:
    folder = Path(os.environ.get("SLEMPOSE_BENCH_CACHE") or Path(__file__).parent / ".cache")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def mediapipe_python() -> Path:
    return _peer("SLEMPOSE_MEDIAPIPE_PYTHON", PEERS / "mediapipe/bin/python")


def vlfeat_library() -> Path:
    return _peer("SLEMPOSE_VLFEAT", PEERS / "vlfeat/lib/libvl.so")


def peak_megabytes(*python_arguments: object) -> float:
    """The peak resident memory of a fresh `python ARGUMENTS...`, such as "-m", "slempose", "pose", path."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, python_arguments)]
    return int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) / 1e6


def _peer(variable: str, default: Path) -> Path:
    path = Path(os.environ.get(variable) or default)
    if not path.exists():
        raise Unavailable(f"{path} is missing: run bench/peers/install, or set {variable}")
    return path
