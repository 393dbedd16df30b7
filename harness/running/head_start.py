"""Gives a run's first warden a head start, by what the options tell before anything heavy is imported."""

import contextlib
from collections.abc import Mapping
from typing import Any

from harness import options
from harness.errors import UserError
from harness.execution import head_start
from harness.running.settings import Settings, adapter_items


def of_run(given: Mapping[str, Any]) -> contextlib.AbstractContextManager[None]:
    with contextlib.suppress(UserError):  # The run reports it.
        settings = options.read(Settings, {name: value for name, value in given.items() if value is not None})
        if settings.scheduler is None:
            items = None if settings.adapters is None else adapter_items(settings.adapters)
            chosen = items.values() if isinstance(items, Mapping) else items
            return head_start.warden_for(chosen, settings.cores, settings.jobs)
    return contextlib.nullcontext()
