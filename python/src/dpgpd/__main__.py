"""The `dpgpd` that pip puts on PATH."""

import os
import subprocess
import sys

from ._command import BUNDLED


def main() -> None:
    # DPGPD_COMMAND is passed over, since it may name this very script.
    line = [BUNDLED, *sys.argv[1:]]
    if os.name == "nt":  # its exec does not wait
        sys.exit(subprocess.call(line))
    os.execv(line[0], line)


if __name__ == "__main__":
    main()
