"""Environments of the adapters that come with the harness, resolved by uv against a folder of empty wheels."""

from dataclasses import replace
from pathlib import Path

import pytest
from helpers import metadata, write_wheel

from harness import Skip
from harness.cache import builds
from harness.cache.environment import Interpreter
from harness.execution import adapters, isolation

INDEX = {
    ("framework", "1.0"): ["torch>=2", "xgboost"],
    ("torch", "2.1"): ["nvidia-cudnn"],
    ("torch", "2.2"): ["nvidia-cudnn"],
    ("xgboost", "3.0"): ["nvidia-nccl"],
    ("xgboost", "3.1"): ["nvidia-nccl"],
    ("xgboost_cpu", "3.0"): [],
    ("xgboost_cpu", "3.1"): [],
    ("nvidia_cudnn", "1.0"): [],
    ("nvidia_nccl", "1.0"): [],
}


@pytest.fixture
def install(project, no_index, monkeypatch):
    """Builds the environment of `framework` beside the given packages, and gives what had to be installed."""
    for (name, version), needs in INDEX.items():
        write_wheel(project, name, version, needs)
    # The made-up environment below has none of the worker's packages to lend.
    monkeypatch.setattr(isolation, "_BASE", ())
    site = project / "site-packages"
    monkeypatch.setattr(Interpreter, "current", lambda: Interpreter("python", (str(site),)))
    monkeypatch.setattr(isolation.sys, "platform", "linux")
    monkeypatch.delenv("UV_TORCH_BACKEND", raising=False)

    def build(shipped=True, **present):
        for name, version in present.items():
            (info := site / f"{name}-{version}.dist-info").mkdir(parents=True)
            (info / "METADATA").write_text(metadata(name, version))
        spec = replace(adapters.resolve_one("lightautoml"), builds=(builds.identify("framework"),), shipped=shipped)
        folder = Path(isolation.interpreter_for(spec).executable).parents[1]
        return sorted(path.stem for path in folder.glob("lib/*/site-packages/*.dist-info"))

    return build


@pytest.mark.parametrize("torch", ["2.1+cpu", "2.1"])
def test_builds_for_cpus_are_borrowed(install, torch):
    assert install(torch=torch, xgboost_cpu="3.0") == ["framework-1.0"]


def test_xgboost_comes_without_cuda(install):
    assert install(torch="2.1+cpu") == ["framework-1.0", "xgboost_cpu-3.1"]


@pytest.mark.parametrize("present", [{}, {"torch": "1.9+cpu"}])
def test_without_a_torch_that_suits_the_adapter_is_skipped_with_the_remedy(install, present):
    with pytest.raises(Skip, match="UV_TORCH_BACKEND=cpu"):
        install(**present)


def test_a_users_adapter_gets_what_its_header_resolves_to(install):
    assert install(shipped=False) == [
        "framework-1.0",
        "nvidia_cudnn-1.0",
        "nvidia_nccl-1.0",
        "torch-2.2",
        "xgboost-3.1",
    ]
