"""An adapter together with the Python that can run it on this machine."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from harness import privacy
from harness.adapter import Skip
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.builds import InstallFailed
from harness.cache.contents import UNSTEADY
from harness.cache.environment import Interpreter
from harness.cache.inputs import Inputs
from harness.cache.packages import PackageFiles
from harness.cache.project import Project
from harness.cache.recording import Recording
from harness.cache.variables import is_session
from harness.errors import UserError
from harness.execution.isolation import interpreter_for
from harness.execution.slot import JobData, Limits, Outcome, Slot
from harness.worker.protocol import JobStatus


class AdapterRuntime:
    def __init__(
        self,
        adapter: AdapterSpec,
        build: bool = True,
        project: Project | None = None,
        packages: Callable[[Interpreter], PackageFiles] = PackageFiles,
    ) -> None:
        """Builds an environment for the adapter if it needs one, unless `build` is false."""
        self._adapter = adapter
        #: Why it cannot run, if so.
        self.obstacle: JobStatus | None = None
        try:
            self.interpreter = interpreter = interpreter_for(adapter, build)
        except Skip as reason:
            self.obstacle = JobStatus("skipped", str(reason))
        except InstallFailed as cause:
            message = "its packages could not be installed"
            self.obstacle = JobStatus("error", message, detail=f"{message}: {cause}")
        else:
            project = project or adapter.project
            self.inputs = Inputs(adapter, project, interpreter, interpreter.environment(), packages(interpreter))

    def probe(self, slot: Slot, limits: Limits) -> JobStatus:
        """Builds the adapter in a worker. Raises a `UserError` if its parameters or its class are wrong."""
        report = self.run(slot, limits, None).report
        if report.status == "refused":
            raise UserError(f"Adapter {self._adapter.name}: {report.message}")
        return JobStatus(report.status, report.message, report.detail)

    def run(
        self, slot: Slot, limits: Limits, data: JobData | None, on_phase: Callable[[str], None] = lambda phase: None
    ) -> Outcome:
        """Runs a job whose result is not kept."""
        if self.obstacle:
            return Outcome(self.obstacle)
        return slot.run(self._adapter, self.interpreter, limits, data, on_phase)

    def attempt(
        self, slot: Slot, limits: Limits, data: JobData, on_phase: Callable[[str], None] = lambda phase: None
    ) -> Outcome:
        """Runs a job, and records all that its result depends on."""
        if self.obstacle:
            return Outcome(self.obstacle)
        recording = Recording(self.inputs)
        outcome = without_secrets(self._adapter, self.run(slot, limits, data, on_phase))
        if not outcome.trace:
            return outcome
        provenance = recording.provenance(outcome.trace, outcome.report.programs)
        self_edited = {access.name for access in outcome.trace if access.kind == "module changed"}
        edited = (name for name, state in provenance.packages.items() if state == UNSTEADY and name not in self_edited)
        change = self.inputs.installed_change(provenance, self.interpreter.environment())
        change = change or next((f"the package {name}" for name in edited), None)
        return dataclasses.replace(outcome, trace=(), provenance=provenance, change=change)


def without_secrets(adapter: AdapterSpec, outcome: Outcome) -> Outcome:
    """The outcome without the adapter's secrets, which it may repeat in what it tells the tables and the report."""
    read = {access.name for access in outcome.trace if access.kind == "variable" and access.own}
    variables = {name: os.environ[name] for name in read & os.environ.keys() if not is_session(name)}
    secrets = {*privacy.secrets_in(adapter.parameters), *privacy.secrets_in(variables)}
    secrets |= adapter.pickled.secrets if adapter.pickled else set()

    def public(value: Any) -> Any:
        if isinstance(value, dict):
            return {privacy.public_text(key, secrets): public(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(public, value))
        return privacy.public_text(value, secrets) if isinstance(value, str) else value

    report = outcome.report
    report = dataclasses.replace(
        report, message=public(report.message), detail=report.full_message, description=public(report.description)
    )
    return dataclasses.replace(outcome, report=report)
