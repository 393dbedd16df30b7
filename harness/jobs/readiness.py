"""Finds out before any job whether an adapter can run here, and with which Python."""

from dataclasses import dataclass

from harness.adapter import Skip
from harness.errors import UserError
from harness.jobs.adapters import AdapterSpec
from harness.jobs.environment import Interpreter
from harness.jobs.installs import InstallFailed, interpreter_for
from harness.jobs.provenance import Surroundings
from harness.jobs.slot import Limits, Slot
from harness.worker.protocol import Report


@dataclass(frozen=True, eq=False)
class Ready:
    interpreter: Interpreter
    surroundings: Surroundings


def prepare(adapter: AdapterSpec, build: bool = True) -> Ready | Report:
    """A `Report` is what each of the adapter's jobs gives in place of a result."""
    try:
        interpreter = interpreter_for(adapter, build)
    except Skip as reason:
        return Report("skipped", str(reason))
    except InstallFailed as cause:
        return Report("error", str(cause))
    return Ready(interpreter, Surroundings(adapter, interpreter.environment()))


def probe(adapter: AdapterSpec, ready: Ready, slot: Slot, limits: Limits) -> Report:
    """Builds the adapter in a worker. Raises a `UserError` if its parameters or its class are wrong."""
    report = slot.run(adapter, ready.interpreter, limits, None).report
    if report.status == "refused":
        raise UserError(f"Adapter {adapter.name}: {report.message}")
    return Report(report.status, report.message)
