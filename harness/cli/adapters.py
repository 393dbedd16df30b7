"""The `new` and `check` commands, which start an adapter and test it."""

import re
from pathlib import Path

from harness.errors import UserError
from harness.text import command, notice


def new(name: str) -> None:
    import jinja2

    path = Path(f"{name.removesuffix('.py')}.py")
    if not re.fullmatch(r"[A-Za-z][\w-]*", path.stem, re.ASCII):
        raise UserError(f"{path.stem!r} cannot name an adapter. Use letters, digits, - and _, and start with a letter.")
    if path.exists():
        raise UserError(f"{path} exists already. Choose another name.")
    template = jinja2.Template(Path(__file__).with_name("starter.py.jinja").read_text(), keep_trailing_newline=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(template.render(name=re.sub("[-_]", "", path.stem.title()) + "Adapter", file=path.name))
    trial = command("run", "--datasets", "breast-cancer", "--adapters", f"logistic,{path}", "--budget", 10)
    notice(f"Wrote {path}. Next:\n  {command('check', path)}\n  {trial}")


def check(adapter: str, budget: float) -> int:
    from harness.execution import head_start

    results = []
    with head_start.warden_for([adapter]):
        from harness import checks

        for result in checks.check(adapter, budget=budget):
            print(f"{result.status:<8}{result.name:<20}{result.message}".rstrip(), flush=True)
            results.append(result)
    statuses = [result.status for result in results]
    print(", ".join(f"{statuses.count(status)} {status}" for status in ("passed", "failed", "skipped")))
    if logged := next((result for result in results if result.log), None):
        notice(f"\nThe end of the log of {logged.name}:\n{logged.log}")
    return int("failed" in statuses or "passed" not in statuses)
