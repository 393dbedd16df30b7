"""Guards an adapter's use of a framework's private methods."""

from harness import Skip


def require_members(owner: type, *names: str) -> None:
    """Raises `Skip` if the class lacks one. An override of a method that is gone would quietly do nothing."""
    for name in names:
        if not hasattr(owner, name):
            raise Skip(
                f"This release has no {owner.__name__}.{name}, on which the adapter relies to keep the budget. "
                "Pin an older release, or update the adapter."
            )
