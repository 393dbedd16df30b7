"""Which of a project's files go to a cluster's workers."""

from pathlib import Path

import pytest
from helpers import write_adapter

from harness.cache.project import Project
from harness.execution import adapters
from harness.execution.bundle import AdapterBundle


@pytest.mark.parametrize(("top", "sent"), [("", False), ("SETTINGS = '.env'", True)])
def test_a_hidden_file_travels_only_if_the_adapter_names_it(project, top, sent):
    Path(".env").write_text("TOKEN=secret")
    Path("settings.txt").write_text("1")
    (adapter,) = adapters.resolve([write_adapter("mine.py", top=top)])
    bundle = AdapterBundle.of(adapter, Project.of(adapter.file))
    assert "settings.txt" in bundle.files
    assert (".env" in bundle.files, ".env" in bundle.absent) == (sent, not sent)
