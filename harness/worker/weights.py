"""Notices whether an adapter looks at the weights of its training rows."""

import sys
from typing import Any, ClassVar

from harness.adapter import Context

#: These modules only pass the weights on, to a copy of the context.
_COPIERS = ("dataclasses", "harness.toolkit.contexts")


class WatchedContext(Context):
    """A `Context` that remembers, for all of its copies in this process, whether `weights` was read."""

    weights_read: ClassVar[bool] = False

    def __getattribute__(self, name: str) -> Any:
        if name == "weights" and sys._getframe(1).f_globals.get("__name__") not in _COPIERS:
            WatchedContext.weights_read |= super().__getattribute__(name) is not None
        return super().__getattribute__(name)
