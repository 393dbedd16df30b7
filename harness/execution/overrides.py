"""What `compare --run-missing` tells a run that it starts, above all one in another revision's checkout.

It travels in a variable and not as an option, since that revision may hold an older harness.
"""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.cache import contents

_VARIABLE = "HARNESS_OVERRIDES"


def is_run_for_compare() -> bool:
    """Whether `compare --run-missing` started this process."""
    return _VARIABLE in os.environ


@dataclass(frozen=True)
class Overrides:
    #: The root of the user's repository, and that of the checkout which stands in for it.
    original: str = ""
    checkout: str = ""
    #: For an adapter's row, the packages that the revision has otherwise than they are installed.
    requirements: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_environment(cls) -> "Overrides":
        return cls(**json.loads(os.environ.get(_VARIABLE, "{}")))

    def as_environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))}

    def moved(self, text: str) -> str:
        """Redirects the text's absolute paths and `file:` addresses from the user's repository to the checkout."""
        if not self.original:
            return text
        forms = {Path(self.original).as_uri(): Path(self.checkout).as_uri(), self.original: self.checkout}
        pattern = rf"(?<![\w/.-])(?:{'|'.join(map(re.escape, forms))})(?![\w.@-])"
        return re.sub(pattern, lambda found: forms[found[0]], text)

    def read_outside_checkout(self, files: Mapping[str, str]) -> str | None:
        """Names a file that a job read from the user's tree, by its absolute path, and that differs in the checkout."""
        for name, state in files.items():
            if (twin := self.moved(name)) != name and Path(twin).is_file() and contents.state(Path(twin)) != state:
                return name
        return None
