"""Reports what a job uses: modules, files, folder listings, environment variables and programs.

Only names and file times are taken here. Contents are hashed by the harness afterwards, outside the job's budget.
"""

import functools
import importlib.util
import os
import shlex
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import FrameType
from typing import Any

from harness.fingerprint import signature
from harness.locations import PACKAGE
from harness.worker.objects import PACKED_CODE
from harness.worker.protocol import EVERY_VARIABLE, Access

_HARNESS = f"{PACKAGE}/"
_STDLIB = (f"{Path(os.__file__).parent}/", f"{Path(os.__file__).resolve().parent}/", "<frozen ")
#: The harness's code that looks around to load an adapter.
_LOADER = (f"{_HARNESS}worker/", f"{_HARNESS}locations.py")
_KERNEL = ("/proc/", "/sys/", "/dev/")
#: Functions that look up a variable for their caller.
_LOOKUPS = ("get", "getenv", "getenvb", "__contains__", "pop", "setdefault", "expandvars")


class Tracer:
    """Traces a job with an import hook, an audit hook, and wrappers for the calls that raise no audit event.

    A warden makes one before its own imports, and each forked job inherits it with what those imports used.
    """

    def __init__(self) -> None:
        self._seen: set[tuple[str, str, bool]] = set()
        self._before_job: list[Access] = []
        self._report: Callable[[Access], None] = self._before_job.append
        self._thread = threading.local()
        sites = [entry for entry in sys.path if entry.endswith("-packages")]
        self._sites = tuple({f"{form}/" for site in sites for form in (site, Path(site).resolve())})
        self._scratch: str | None = None
        self._beside: list[str] = []
        sys.meta_path.insert(0, self)
        self._wrap_environment()

    def note_loaded_modules(self) -> None:
        """Notes the files of the modules that the warden imported, such as those of an editable scikit-learn."""
        for module in list(sys.modules.values()):
            if (file := vars(module).get("__file__")) and not file.startswith(_HARNESS):
                self._note_path("read", file)

    def follow_job(self, report: Callable[[Access], None], scratch: Path, adapter_folder: Path | None) -> None:
        """From here on, passes each access to `report` at once, so that a killed job leaves its trace too."""
        self._report, self._scratch = report, f"{scratch}/"
        self._beside = [str(adapter_folder)] if adapter_folder else []
        for access in self._before_job:
            report(access)
        for name in ("stat", "lstat", "access", "readlink"):
            self._wrap_lookup(name)

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS:
                self._guarded(_EVENTS[event], self, *arguments)

        sys.addaudithook(audit)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Notes every module asked for. A failed import counts: providing that module may change the result."""
        top = name.partition(".")[0]
        if top not in sys.stdlib_module_names and top != "harness":
            self._note(Access("module", top))
            if self._scratch:
                self._guarded(self._searched, name, [*sys.path, *self._beside] if path is None else list(path))

    def _searched(self, module: str, folders: list[str]) -> None:
        """Notes the places where the module is not, up to the one where it is."""
        for folder in (str(folder) for folder in folders if not f"{folder}/".startswith(_STDLIB)):
            spec, installed = PathFinder.find_spec(module, [folder]), f"{folder}/".startswith(self._sites)
            if spec and (spec.origin or installed):
                return
            if not installed and not folder.endswith(".zip"):
                for ending in (".py", "/__init__.py"):
                    self._note_path("sought", f"{folder or '.'}/{module.rpartition('.')[2]}{ending}")

    def _opened(self, path: Any, mode: Any, flags: int) -> None:
        if isinstance(path, int):
            return
        path = os.fsdecode(path)
        if "/__pycache__/" in path and ".pyc" in path:
            if path.endswith(".pyc"):
                self._note_path("read", importlib.util.source_from_cache(path))
            if not path.startswith((_HARNESS, *self._sites, *_STDLIB)):
                # Bytecode is matched to its source by size and second, which a quick edit can leave the same.
                raise FileNotFoundError(path)
        elif flags & (os.O_TRUNC | os.O_EXCL):
            self._note_path("replaced", path)
        else:
            if not flags & os.O_WRONLY:
                self._note_path("read", path)
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._note_path("changed", path)

    def _listed(self, path: Any) -> None:
        # The import system lists each folder on its path, and `find_spec` has noted what it looks for there.
        caller = next(_callers()).f_code.co_filename
        if not any(name in caller for name in ("importlib", "pkg_resources", "pkgutil")):
            self._note_path("listed", "." if path is None else path)

    def _launched(self, program: Any, arguments: Any, folder: Any = None, *_: Any) -> None:
        own = self._is_own(self._caller())
        words = [os.fsdecode(word) for word in ([arguments] if isinstance(arguments, str | bytes) else arguments)]
        command = os.fsdecode(program)
        base = Path(os.fsdecode(folder or "."))
        self._note(Access("program", str((base / command).absolute()) if "/" in command else command, own=own))
        for word in {part for one in words[1:] for part in (one, one.partition("=")[2], *_shell_words(one))}:
            if own and "/" not in word and shutil.which(word):
                self._note(Access("program", word, own=own))
            if word and "\n" not in word:
                self._note_path("passed", base / os.path.expanduser(word))  # noqa: PTH111

    def _note_path(self, kind: str, given: Any) -> None:
        if isinstance(given, int):
            return
        text = os.fsdecode(given)
        path = os.path.realpath(text) if ".." in text else os.path.abspath(text)  # noqa: PTH100
        if (site := next((site for site in self._sites if path.startswith(site)), None)) is not None:
            if not path.startswith(_HARNESS):
                # An installed package counts as a whole.
                top = path.removeprefix(site).partition("/")[0].partition(".")[0]
                if top.isidentifier() and "__pycache__" not in path:
                    self._note(Access("module changed" if kind in ("replaced", "changed") else "module", top))
                return
        elif f"{path}/".startswith(_STDLIB) or (f"{path}/".startswith(_KERNEL) and not path.startswith("/dev/shm/")):
            return
        # Resolving a path in the scratch folder also looks at each folder above it.
        if self._scratch and (path.startswith(self._scratch) or self._scratch.startswith(f"{path}/")):
            return
        caller = self._caller()
        if kind not in ("listed", "sought") or not caller.startswith(_LOADER):
            self._note(Access(kind, path, signature(path), self._is_own(caller)))

    def _note(self, access: Access) -> None:
        if (key := (access.kind, access.name, access.own)) not in self._seen:
            self._seen.add(key)
            self._report(access)

    def _guarded(self, function: Callable[..., None], *arguments: Any) -> None:
        """Calls `function` unless the access is the tracer's own. A bad argument is left for the real call to name."""
        if not getattr(self._thread, "busy", False):
            self._thread.busy = True
            try:
                function(*arguments)
            except (TypeError, ValueError):
                pass
            finally:
                self._thread.busy = False

    def _caller(self) -> str:
        """The file of the nearest caller outside the standard library."""
        files = (frame.f_code.co_filename for frame in _callers())
        return next((file for file in files if file.startswith(self._sites) or not file.startswith(_STDLIB)), "")

    def _is_own(self, file: str) -> bool:
        """Whether a source file is the user's, and no part of Python, an installed package or the harness."""
        return file.startswith(("/", PACKED_CODE)) and not file.startswith((_HARNESS, *self._sites, *_STDLIB))

    def _wrap_lookup(self, name: str) -> None:
        original = getattr(os, name)

        @functools.wraps(original)
        def traced(path: Any, *arguments: Any, **options: Any) -> Any:
            self._guarded(self._note_path, "sought", path)
            return original(path, *arguments, **options)

        traced.__module__ = "os"  # So that it can be pickled.
        setattr(os, name, traced)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if original in able:
                able.add(traced)

    def _wrap_environment(self) -> None:
        mapping: Any = type(os.environ)
        get, iterate = mapping.__getitem__, mapping.__iter__
        # Copying the environment looks up each name that it has listed, which is no interest in that variable.
        listed: dict[int, Any] = {}

        def traced_get(environment: Any, key: Any) -> Any:
            if id(key) not in listed and isinstance(key, str | bytes) and key != "_":
                reader = next(frame for frame in _callers() if not _looks_up_for_caller(frame)).f_code.co_filename
                self._note(Access("variable", os.fsdecode(key), own=self._is_own(reader)))
            return get(environment, key)

        def traced_iterate(environment: Any) -> Iterator[Any]:
            if self._scratch:
                self._note(Access("variable", EVERY_VARIABLE))
            keys = list(iterate(environment))
            listed.clear()
            listed.update({id(key): key for key in keys if len(key) > 1})
            return iter(keys)

        mapping.__getitem__, mapping.__iter__ = traced_get, traced_iterate


def _callers() -> Iterator[FrameType]:
    """The frames above the tracer's own, the nearest first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame
        frame = frame.f_back


def _looks_up_for_caller(frame: FrameType) -> bool:
    return frame.f_code.co_name in _LOOKUPS and frame.f_code.co_filename.startswith(_STDLIB) and bool(frame.f_back)


def _shell_words(command: str) -> list[str]:
    try:
        return list(shlex.shlex(command, posix=True, punctuation_chars=True))
    except ValueError:
        return command.split()


def _noting(*kinds: str, argument: int = 0) -> Callable[..., None]:
    """Makes a handler for an audit event, which notes the path in that `argument` as each of `kinds` of access."""

    def handle(tracer: Tracer, *arguments: Any) -> None:
        for kind in kinds:
            tracer._note_path(kind, arguments[argument])

    return handle


_EVENTS: dict[str, Callable[..., None]] = {
    "open": Tracer._opened,
    "os.listdir": Tracer._listed,
    "os.scandir": Tracer._listed,
    # These three open their files in compiled code.
    "import": _noting("read", argument=1),
    "ctypes.dlopen": _noting("read"),
    "sqlite3.connect": _noting("read", "changed"),
    "os.rename": _noting("replaced", argument=1),
    "os.mkdir": _noting("changed"),
    "os.remove": _noting("changed"),
    "subprocess.Popen": Tracer._launched,
    "os.exec": lambda tracer, program, arguments, *_: tracer._launched(program, arguments),
    "os.posix_spawn": lambda tracer, program, arguments, *_: tracer._launched(program, arguments),
    "os.system": lambda tracer, command: tracer._launched("sh", ["sh", command]),
}
