"""Prints the speed targets and the sweep over all commands, as the performance page has them.

python benchmarks/speed.py [PART ...]

A part is `targets`, `commands`, one target, or one kind of the sweep's input. HARNESS_DATA must hold the real data.
"""

import argparse
import tempfile
from pathlib import Path

from measuring import bare, print_row
from speed_commands import STEPS, sweep
from speed_targets import TARGETS


def main(parts: list[str]) -> None:
    if targets := [name for name in TARGETS if {name, "targets"} & set(parts)]:
        print_row("", "measured", "target", "bare s")
        print_row("---", "---", "---", "--:")
    for name in targets:
        with tempfile.TemporaryDirectory() as folder:
            for row in TARGETS[name](Path(folder)):
                print_row(*row, f"{bare():.1f}")
    if kinds := [kind for kind in STEPS if {kind, "commands"} & set(parts)]:
        print()
        with tempfile.TemporaryDirectory() as folder:
            sweep(Path(folder), kinds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    known = ["targets", "commands", *TARGETS, *STEPS]
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(known))
    chosen = parser.parse_args().parts or known[:2]
    if unknown := set(chosen) - set(known):
        parser.error(f"there is no part {min(unknown)!r}")
    main(chosen)
