"""An adapter together with the Python that can run it on this machine."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.adapter import Skip
from harness.errors import UserError
from harness.jobs.adapters import AdapterSpec
from harness.jobs.environment import Environment
from harness.jobs.isolation import InstallFailed, interpreter_for
from harness.jobs.provenance import Provenance
from harness.jobs.slot import Limits, Outcome, Slot, Work
from harness.worker.protocol import Report


@dataclass(frozen=True, eq=False)
class Attempt:
    outcome: Outcome
    #: None if there is no result to keep, since the adapter never got to try.
    provenance: Provenance | None = None
    #: A package that was changed meanwhile. Which of its versions the job had is then unknown.
    change: str | None = None


class Installed:
    def __init__(self, adapter: AdapterSpec, build: bool = True) -> None:
        """Builds an environment for the adapter if it needs one, unless `build` is false."""
        self._adapter = adapter
        #: What it runs with, or why it cannot run.
        self.environment: Environment | Report
        try:
            self.interpreter = interpreter_for(adapter, build)
            self.environment = self.interpreter.environment()
        except Skip as reason:
            self.environment = Report("skipped", str(reason))
        except InstallFailed as cause:
            self.environment = Report("error", str(cause))

    def probe(self, slot: Slot, limits: Limits) -> Report:
        """Builds the adapter in a worker. Raises a `UserError` if its parameters or its class are wrong."""
        report = self.attempt(slot, limits, None).outcome.report
        if report.status == "refused":
            raise UserError(f"Adapter {self._adapter.name}: {report.message}")
        return Report(report.status, report.message)

    def attempt(
        self, slot: Slot, limits: Limits, work: Work | None, on_phase: Callable[[str], None] = lambda phase: None
    ) -> Attempt:
        if isinstance(self.environment, Report):
            return Attempt(Outcome(self.environment))
        outcome = slot.run(self._adapter, self.interpreter, limits, work, on_phase)
        if outcome.report.status == "skipped" or not outcome.trace:
            return Attempt(outcome)
        provenance = Provenance.traced(outcome, self._adapter, self.environment)
        return Attempt(outcome, provenance, provenance.change_in(self.interpreter.environment()))
