"""The `edgewise` command of the wheel."""

import os
import signal
import sys

from edgewise._program import PROGRAM, environment


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # the program would inherit Python's SIG_IGN
    os.execve(PROGRAM, ["edgewise", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
