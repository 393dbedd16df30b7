"""The command line. Nothing heavy is imported until a command needs it."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

from harness.cli import app, commands, predict, report, results  # noqa: F401 (importing registers their commands)
from harness.errors import CannotTell, UserError
from harness.text import notice


def main(arguments: Sequence[str] | None = None) -> int:
    # A job scheduler's request to end is taken like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Searching the modules of pandas and SciPy for garbage takes a third of a second, while they load and at the exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        status = app.call(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
        return int(status or 0)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except CannotTell as error:
        notice(f"Could not tell. {error}")
        return 3
    except UserError as error:
        notice(f"error: {error}")
        return 2
    except OSError as error:
        notice(f"error: {error}. Mend that and repeat the command; all finished jobs are kept.")
        return 2
    except KeyboardInterrupt:
        return 130
