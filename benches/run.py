"""`python3 benches/run.py [peers] [features] [detection] [commands] [crashes]` prints docs/performance.md's tables."""

import os
import shutil
import subprocess
import sys
import tempfile

import commands
import crashes
import detection
import features
import peers
from rig import HERE

PARTS = {
    "peers": peers.main,
    "features": features.main,
    "detection": detection.main,
    "commands": commands.main,
    "crashes": crashes.main,
}


def main(parts: list[str]) -> None:
    if not set(parts) <= PARTS.keys():
        raise SystemExit(__doc__)
    needed = ["node", "curl", "openssl", "/usr/bin/time", *(["k6"] if "peers" in parts else [])]
    if missing := [tool for tool in needed if not shutil.which(tool)]:
        raise SystemExit(f"install {', '.join(missing)} first (conda-forge has k6)")
    subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=HERE.parent, check=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in parts:
            PARTS[part]()


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
