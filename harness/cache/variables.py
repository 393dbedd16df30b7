"""Which environment variables count for a job, and fingerprints of their values."""

import os
import re
from collections.abc import Collection

from harness.fingerprint import fingerprint
from harness.worker.protocol import EVERY_VARIABLE

#: These describe a terminal, a login or a CI job, and differ from one to the next. What PATH and PYTHONPATH lead
#: to counts by its contents.
_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|SHELL|PATH|MANPATH|PYTHONPATH|PS\d|PROMPT\w*|COLUMNS|LINES|(COLOR)?TERM\w*|\w*COLORS?|DISPLAY|WINDOWID|STY"
    r"|HOSTNAME|USER(NAME)?|LOGNAME|MAIL|TMP(DIR)?|TEMP|CI|INVOCATION_ID|JOURNAL_STREAM|SECURITYSESSIONID|\w*PAGER"
    r"|(SSH|TMUX|XDG_SESSION|XDG_RUNTIME|DBUS|GPG|GNOME|KONSOLE|WAYLAND|ITERM|LC_TERMINAL|KITTY|WT|WSL|VSCODE|JPY|XPC"
    r"|VIRTUAL_ENV|CONDA|PYENV|DIRENV|GIT|GITHUB|GITLAB|RUNNER|ACTIONS|CI|SLURM|PYTEST|HARNESS|DASK)(_\w*)?"
)
#: Compiled code reads these without a trace, and they change how it computes.
_NATIVE = re.compile(r"(OMP|GOMP|KMP|MKL|OPENBLAS|LD|DYLD|_?JAVA|JDK)_\w+|PYTHONOPTIMIZE")
_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")


def for_jobs(cores: int) -> dict[str, str]:
    """The variables that the harness sets for every job, whatever the user's own values are."""
    pools = [*(f"{pool}_NUM_THREADS" for pool in _THREAD_POOLS), "LOKY_MAX_CPU_COUNT", "VECLIB_MAXIMUM_THREADS"]
    return dict.fromkeys(pools, str(cores)) | {
        "DO_NOT_TRACK": "1",
        # Importing scikit-learn sets these two, in the harness's own process too.
        "KMP_DUPLICATE_LIB_OK": "True",
        "KMP_INIT_AT_FORK": "FALSE",
        "MPLBACKEND": "agg",
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
        "PYTHONFAULTHANDLER": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONPYCACHEPREFIX": "",
    }


def is_session(name: str) -> bool:
    """Whether a variable counts only where the user's own code asks for it by name."""
    return bool(_SESSION.fullmatch(name))


def states(names: Collection[str]) -> dict[str, str]:
    """A fingerprint of each named variable, or "" if it is unset. `EVERY_VARIABLE` names all but the session's."""
    everything = EVERY_VARIABLE in names
    unnamed = (name for name in os.environ if (everything and not is_session(name)) or _NATIVE.fullmatch(name))
    counted = sorted({*names, *unnamed} - for_jobs(1).keys())
    return {name: fingerprint(name, os.environ[name]) if name in os.environ else "" for name in counted}
