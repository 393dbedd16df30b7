"""Declares the commands to cyclopts, and words its refusals. Values stay text, for the engine to check."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Annotated, Any, TypedDict, Unpack

import cyclopts
from cyclopts import App, Group, Parameter

from harness import options
from harness.errors import UserError, unknown
from harness.text import command as shell_command

WhichRun = Annotated[str, Parameter(help="a run's folder or a git revision (the latest run)")]
AnAdapter = Annotated[str, Parameter(help="a name or a .py file", metavar="NAME")]
ADataset = Annotated[
    str, Parameter(help="a name, a table file, a .py file, openml:ID or openml:task/ID", metavar="NAME")
]

#: The order in which `--help` lists the commands.
_ORDER = "run leaderboard compare report predictions fit predict fetch import list inspect new check"
_REQUIRED = "The following arguments are required"
app = App(
    name="harness",
    help="Benchmarks AutoML frameworks under fixed time budgets. Defaults are in brackets.",
    help_format="plaintext",
    version_flags=(),
    default_parameter=Parameter(negative=(), show_default=False, allow_repeating=True),
)


def command(name: str | None = None, **groups: Any) -> Callable[[Any], Any]:
    """Registers a command, whose `**options` are those of the dataclasses in `groups`, each under its heading."""

    def register(function: Any) -> Any:
        fields = {}
        for place, (title, group) in enumerate(groups.items()):
            heading = Group(title.replace("_", " ").capitalize(), sort_key=place)
            for field, one in options.declared(group).items():
                shown = Parameter(help=one.help, metavar=one.value or None, group=heading)
                fields[field] = Annotated[str if one.value else bool, shown]
        if fields:
            (rest,) = (one.name for one in signature(function).parameters.values() if one.kind is one.VAR_KEYWORD)
            function.__annotations__[rest] = Unpack[TypedDict("Options", fields, total=False)]  # type: ignore[operator]
        return app.command(function, name=name, sort_key=_ORDER.split().index(name or function.__name__))

    return register


def call(arguments: Sequence[str]) -> int | None:
    """Runs the command that the arguments name, and gives its exit status."""
    see_help = f"`{shell_command(*arguments[:1], '--help')}`"
    try:
        function, bound, _ = app.parse_args(list(arguments), exit_on_error=False, print_error=False)
    except cyclopts.UnknownCommandError:
        raise unknown("command", arguments[0], (name for name in app if not name.startswith("-"))) from None
    except cyclopts.UnknownOptionError as error:
        flags = (name for one in error.argument_collection for name in one.names if name.startswith("--"))
        raise unknown("option", (error.token.keyword or error.token.value).partition("=")[0], flags) from None
    except cyclopts.UnusedCliTokensError as error:
        stray = (error.unused_tokens or [""])[0]
        raise UserError(f"Unexpected {stray!r}. Lists take commas and no spaces; see {see_help}.") from None
    except cyclopts.MissingArgumentError as error:
        name = error.argument.name if error.argument else ""
        cause = f"Argument {name}: expected one argument" if name in arguments else f"{_REQUIRED}: {name}"
        raise UserError(f"{cause}. See {see_help}.") from None
    except cyclopts.CycloptsError as error:
        raise UserError(f"{str(error).rstrip('.')}. See {see_help}.") from None
    return function(*bound.args, **bound.kwargs)
