"""Reads a `--config` file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from harness.data import own_metric
from harness.errors import UserError, unknown
from harness.execution import adapters
from harness.options import declared
from harness.running.settings import specs
from harness.tables.options import TableOptions


def read(path: Path) -> dict[str, Any]:
    """Reads a TOML file's options. Its paths count from its own folder, so that it works from anywhere."""
    try:
        options = _spelt(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the --config file {path}: {error}") from None
    if "config" in options:
        raise UserError(f"The --config file {path} cannot name another. Remove its `config` line.")

    def located(spec: str) -> str:
        file, sign, build = adapters.split_build(re.split(r":(?=\w+=)", spec)[0])
        if sign == "@" and (path.parent / build.partition("@")[0]).exists():
            spec = spec.replace(f"@{build}", f"@{os.path.normpath(path.parent / build)}", 1)
        return str(path.parent / spec) if Path(file).suffix and (path.parent / file).is_file() else spec

    for name in options.keys() & {"datasets", "adapters"}:
        options[name] = [located(spec) for spec in specs(options[name])]

    def with_files(own: dict[str, Any]) -> dict[str, Any]:
        test = {"test": str(path.parent / Path(str(own["test"])).expanduser())} if "test" in own else {}
        metric = own_metric.file_of(own.get("metric"))
        function = own_metric.function_of(own["metric"]) if metric else ""
        return own | test | ({"metric": f"{path.parent / metric}:{function}"} if metric else {})

    options = with_files(options)
    if "out" in options:
        options["out"] = path.parent / str(options["out"])
    tables = options.get("tables", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) and "path" in table for table in tables):
        raise UserError(f"In {path}, each table needs a [[tables]] section with a path.")
    options["tables"] = [with_files(_spelt(table)) | {"path": located(str(table["path"]))} for table in tables]
    known = {"path", "name", *declared(TableOptions)}
    for name in {name for table in options["tables"] for name in table} - known:
        raise unknown("table option", name, known)
    return options


def _spelt(options: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("-", "_"): value for name, value in options.items()}
