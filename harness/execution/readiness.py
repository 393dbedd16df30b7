"""Tells what an adapter lacks on this machine, without installing anything."""

from importlib.util import find_spec

from harness.adapter import Skip
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.builds import InstallFailed
from harness.cache.environment import Environment, Interpreter
from harness.execution.header import Header
from harness.execution.isolation import interpreter_for
from harness.execution.runtime import AdapterRuntime
from harness.execution.slot import Limits, Slot


def lack(adapter: AdapterSpec, slot: Slot) -> str | None:
    """What the adapter lacks, if anything. It is built in the slot unless its header shows that it is ready."""
    if _has_all_that_it_declares(adapter):
        return None
    return AdapterRuntime(adapter, build=False).probe(slot, Limits(budget=1, grace=10)).full_message or None


def _has_all_that_it_declares(adapter: AdapterSpec) -> bool:
    """Importing a framework takes seconds, and a shipped adapter is known to need no more than its header names."""
    if not adapter.shipped or not adapter.file:
        return False
    try:
        interpreter = interpreter_for(adapter, build=False)
    except (Skip, InstallFailed):
        return False
    environment = interpreter.environment()
    if Header.read(adapter.file, adapter.name).java and not environment.java:
        return False
    # An adapter's own environment has just what the harness installed there.
    builds = adapter.builds if interpreter == Interpreter.current() else ()
    return all(_imports_as_installed(build.package, environment) for build in builds)


def _imports_as_installed(package: str, environment: Environment) -> bool:
    """Whether importing a package would load its installed copy, and not a source folder, which may be in any state."""
    names = environment.modules_of(package)
    try:
        # A package's list of its modules often has some that do not exist.
        found = list(filter(None, map(find_spec, names)))
    except (ImportError, ValueError):
        return False
    return bool(found) == bool(names) and all(spec.origin is None or "-packages/" in spec.origin for spec in found)
