"""A saved model's folder: its parts, and how it appears whole or not at all."""

import os
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import UserError
from harness.locations import BUILT_IN
from harness.models import summary
from harness.models.outline import Outline
from harness.results.store import model_card
from harness.results.store.model_card import CARD, ModelCard, damaged, read_part, write_part

OUTLINE, NEEDS, SUMMARY, DEFINITION = "table.json", "needs.json", "README.txt", "dataset"
_BUILT_IN = "built-in:"


@dataclass(frozen=True)
class Needs:
    """What it takes to load a model. Saved models store this, so a new field needs a default."""

    #: The adapter's packages, whether they may be installed, and whether it came with the harness.
    requirements: tuple[str, ...]
    may_install: bool
    shipped: bool
    #: The folder's other files.
    files: tuple[str, ...] = ()


def write(folder: Path, card: ModelCard, outline: Outline, needs: Needs) -> None:
    """Completes a folder that holds a fitted adapter and its code."""
    if outline.definition:
        file = Path(outline.definition)
        if file.parent == BUILT_IN / "datasets":
            outline = replace(outline, definition=f"{_BUILT_IN}{file.name}")
        else:
            (folder / DEFINITION).mkdir()
            shutil.copyfile(file, folder / DEFINITION / file.name)
            outline = replace(outline, definition=f"{DEFINITION}/{file.name}")
    write_part(folder / OUTLINE, outline)
    files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    write_part(folder / NEEDS, replace(needs, files=tuple(files)))
    (folder / SUMMARY).write_text(summary.page(card), "utf-8")
    write_part(folder / CARD, card)


def read(folder: Path) -> tuple[ModelCard, Outline, Needs]:
    """Reads all but the fitted adapter, and so runs no code."""
    card, needs = model_card.read(folder), read_part(folder / NEEDS, Needs)
    for file in (folder / name for name in needs.files if not (folder / name).is_file()):
        raise damaged(file, "this file is missing")
    outline = read_part(folder / OUTLINE, Outline)
    if name := outline.definition:
        home = BUILT_IN / "datasets" if name.startswith(_BUILT_IN) else folder
        outline = replace(outline, definition=str(home / name.removeprefix(_BUILT_IN)))
    return card, outline, needs


def check_destination(folder: Path) -> None:
    """Raises a `UserError` unless a model can be saved as this folder, which must be new or empty."""
    if os.path.lexists(folder):
        is_free = folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir())
        if not is_free or folder.resolve() == Path.cwd().resolve() or folder.is_mount():
            raise UserError(f"{folder} exists already. Delete it, or save the model as another folder.")
    above = next(path for path in folder.absolute().parents if os.path.lexists(path))
    if not above.is_dir() or not os.access(above, os.W_OK):
        raise UserError(f"{folder} cannot be made, since {above} is no folder that can be written to.")


def copy(model: Path, destination: Path) -> None:
    """Copies a model's folder, which appears by one rename. That fails rather than replace a folder with files."""
    check_destination(destination)
    if destination.resolve().is_relative_to(model):
        raise UserError(f"{destination} lies inside the model's own folder. Save it elsewhere.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".partial-model-") as scratch:
        partial = Path(shutil.copytree(model, Path(scratch, "model")))
        # A read-only folder cannot be renamed.
        partial.chmod(partial.stat().st_mode | 0o700)
        for file in filter(Path.is_file, partial.rglob("*")):
            with file.open("rb") as written:
                os.fsync(written.fileno())
        partial.rename(destination)
