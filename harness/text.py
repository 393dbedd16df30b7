"""Words for people."""

import re
import sys
from pathlib import Path

# In quotes, a folder's name may hold spaces.
_FOLDERS = re.compile(r"""(?<=['"])/(?!/)(?:[^\n/'"]+/)+|(?:(?<=file://)|(?<![\w/.)\]]))/(?!/)(?:[^\s/'",]+/)+""")
_HOME = re.compile(rf"(?<![\w/])(/home/[\w.-]+|/Users/[\w.-]+|{re.escape(str(Path.home()))})(?![\w.-]|/[^\s'\"])")


def without_paths(text: str) -> str:
    """Cuts each absolute path down to its last part. A run's tables get committed, and paths name people."""
    return _FOLDERS.sub("", _HOME.sub("~", text))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


def notice(message: str) -> None:
    """Standard output is for tables alone."""
    print(message, file=sys.stderr, flush=True)
