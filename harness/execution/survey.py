"""Goes through all that pickling an object would, to take its fingerprint and to find the names in it.

The pickle's own bytes will not do. They differ with line numbers, with a random id for each class, with the order of
sets, and with which equal strings are one object.
"""

import dis
import hashlib
import pickle
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from harness import privacy
from harness.execution.pickling import PROTOCOL, UnfittedPickler

_ATOMS = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
_CODE_FIELDS = (
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags", "co_code", "co_exceptiontable"),
    *("co_consts", "co_names", "co_varnames", "co_freevars", "co_cellvars"),
)
#: What Python notes in a class or a module for itself, and where that was defined.
_BOOKKEEPING = {
    *("__slotnames__", "__firstlineno__", "__warningregistry__"),
    *("__file__", "__cached__", "__path__", "__spec__", "__loader__"),
}
#: The strings in a larger collection are data, and name nothing.
_MOST_NAMES = 1000
#: A longer string is data, and names nothing.
_LONGEST_TEXT = 1000


class Survey:
    def __init__(self, value: Any) -> None:
        self._digest, self._pickler = hashlib.sha256(), UnfittedPickler()
        #: Each object's number. It is kept, so that no other gets its id.
        self._seen: dict[int, tuple[int, Any]] = {}
        #: Its strings.
        self.texts: set[str] = set()
        #: What else may name a column or a class: attributes in its code, and the keys of its dictionaries.
        self.words: set[str] = set()
        #: The top-level modules that its code imports.
        self.modules: set[str] = set()
        #: The files in which its code was defined.
        self.sources: set[Path] = set()
        #: The values of its attributes, globals and entries that are secrets, by their names or their looks.
        self.secrets: set[str] = set()
        self._visit(value)
        self.digest = self._digest.hexdigest()

    def _feed(self, tag: str, data: str | bytes = b"") -> None:
        data = data.encode(errors="surrogatepass") if isinstance(data, str) else data
        self._digest.update(f"{tag} {len(data)} ".encode())
        self._digest.update(data)

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind in _ATOMS:
            self._feed(kind.__name__, repr(value))
            if kind is str and len(value) < _LONGEST_TEXT:
                self.texts.add(value)
        elif kind is bytes:
            self._feed("bytes", value)
        elif kind is tuple:
            self._visit_all("tuple", value)
        elif kind is frozenset:
            self._visit_set(value)
        elif kind is CodeType:
            self._visit_code(value)
        elif id(value) in self._seen:
            self._feed("again", str(self._seen[id(value)][0]))
        else:
            self._seen[id(value)] = len(self._seen), value
            self._visit_new(value)

    def _visit_new(self, value: Any) -> None:
        if type(value) in (list, bytearray):
            self._visit_all(type(value).__name__, value)
        elif type(value) is set:
            self._visit_set(value)
        elif type(value) is dict:
            self.words.update(str(key) for key in value if isinstance(key, int) and len(value) <= _MOST_NAMES)
            self._note_secrets(value)
            self._visit_all("dict", list(value.items()))
        elif isinstance(parts := self._reduced(value), str):
            module = getattr(value, "__module__", None) or ""
            if module == "__main__":
                raise pickle.PicklingError(f"{parts}, a {type(value).__name__}, can only be pickled by its name")
            self._feed("name", f"{module}:{parts}")
        else:
            self._visit_all("object", [list(part) if isinstance(part, Iterator) else part for part in parts])

    def _visit_all(self, tag: str, values: Collection[Any]) -> None:
        self._feed(tag, str(len(values)))
        texts, self.texts = self.texts, self.texts if len(values) <= _MOST_NAMES else set()
        for value in values:
            self._visit(value)
        self.texts = texts

    def _visit_set(self, values: Collection[Any]) -> None:
        self._visit_all(type(values).__name__, sorted(values, key=repr))

    def _visit_code(self, code: CodeType) -> None:
        self.words.update(code.co_names)
        imported = (one.argval for one in dis.get_instructions(code) if one.opname == "IMPORT_NAME")
        self.modules |= {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"harness", ""}
        self._visit_all("code", [getattr(code, field) for field in _CODE_FIELDS])

    def _reduced(self, value: Any) -> Any:
        """The name by which a value is pickled, or the parts that it is rebuilt from."""
        parts = self._pickler.reducer_override(value)
        if isinstance(value, type | FunctionType):
            if parts is NotImplemented:
                return value.__qualname__
            return self._definition(value, parts)
        if parts is NotImplemented:
            reduce = self._pickler.dispatch_table.get(type(value))
            parts = reduce(value) if reduce else value.__reduce_ex__(PROTOCOL)
        if isinstance(value, ModuleType) and len(parts[1]) > 1:
            return value.__name__, self._namespace(parts[1][1])
        return parts

    def _definition(self, value: type | FunctionType, parts: Any) -> Any:
        """What counts of a class or a function that cloudpickle packs by value."""
        if len(parts) < 3:
            return parts
        attributes, slots = parts[2]
        if isinstance(value, type):
            if module := sys.modules.get(value.__module__):
                self._note_source(vars(module))
            members = {name: one.value for name, one in getattr(value, "__members__", {}).items()}
            return type(value), value.__qualname__, value.__bases__, members, self._namespace(attributes)
        self._note_source(value.__globals__)
        return value.__code__, attributes, {name: one for name, one in slots.items() if name.startswith("__")}

    def _namespace(self, names: dict[str, Any]) -> dict[str, Any]:
        self._note_source(names)
        return {name: one for name, one in names.items() if name not in _BOOKKEEPING}

    def _note_secrets(self, names: dict[Any, Any]) -> None:
        for name, value in names.items() if len(names) <= _MOST_NAMES else ():
            if isinstance(name, str) and not name.startswith("__"):
                items = value if type(value) in (list, tuple) and len(value) <= _MOST_NAMES else [value]
                # What lies deeper is visited in its turn, and may lead back here.
                flat = [one for one in items if type(one) in _ATOMS and len(repr(one)) < _LONGEST_TEXT]
                self.secrets.update(privacy.secrets_in({name: flat}))

    def _note_source(self, names: dict[str, Any]) -> None:
        if isinstance(file := names.get("__file__"), str):
            self.sources.add(Path(file).resolve())
