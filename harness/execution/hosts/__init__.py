"""The places where jobs run. A file here that is named like the scheme of `--scheduler` takes that address."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from harness.errors import UserError
from harness.execution.hosts.host import Host
from harness.execution.options import JobOptions


def connect(scheduler: Any, options: JobOptions, jobs: int, build: bool) -> Host:
    """The host for `--scheduler`: this machine for None, and Dask for its client or any other address."""
    scheme = str(scheduler).partition("://")[0]
    own = "://" in str(scheduler) and scheme.isidentifier() and find_spec(f"{__name__}.{scheme}")
    name = "machine" if scheduler is None else scheme if own else "dask"
    if name == "dask" and not find_spec("distributed"):
        raise UserError(
            "--scheduler needs Dask. Install the harness with its dask extra, or `pip install distributed`."
        )
    module = import_module(f"{__name__}.{name}")
    defined = (one for one in vars(module).values() if isinstance(one, type) and one.__module__ == module.__name__)
    kind: Any = next(one for one in defined if issubclass(one, Host))
    return kind(scheduler, options, jobs, build)
