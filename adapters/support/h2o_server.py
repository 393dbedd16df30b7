"""A private H2O server: one JVM, on the loopback interface, behind a password."""

import contextlib
import inspect
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Any

import psutil

from harness import Context, Skip
from harness.adapters.support import h2o_client as h2o

_START_SECONDS = 120
#: What a JVM holds beside its heap: classes, compiled code and thread stacks.
_JVM_OVERHEAD_MB = 300
_SMALLEST_HEAP_MB = 256
#: Options that spare the JVM work which only its start would cause.
_QUICK_START = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    # It runs no classes but those of H2O's own jar.
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
    # The optimising compiler passes over the code that loads classes. A learner's loops soon reach these counts.
    *("-XX:Tier4InvocationThreshold=100000", "-XX:Tier4MinInvocationThreshold=12000"),
    *("-XX:Tier4CompileThreshold=300000", "-XX:Tier4BackEdgeThreshold=400000"),
)
#: Seconds that suffice to send a request.
_SHORTEST_PATIENCE = 0.05


def find_java() -> str:
    """Raises `Skip` unless Java runs: macOS ships a `java` that only asks for Java to be installed."""
    java = shutil.which("java")
    try:
        if java and subprocess.run([java, "-version"], capture_output=True, timeout=30).returncode == 0:
            return java
    except (OSError, subprocess.TimeoutExpired):
        pass
    raise Skip(
        f"H2O needs Java, and {'the `java` on PATH does not run' if java else 'there is no `java` on PATH'}. "
        "Install it with `sudo apt install default-jre-headless` or `brew install --cask temurin@17`."
    )


class Server:
    """Not `h2o.init()`, which joins any cluster on its port, has no password, and detaches its JVM from the job."""

    def __init__(self, context: Context) -> None:
        folder = context.workdir.resolve() / "h2o"
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "jvm.log"
        self.announcement = folder / "started"
        self.port = _free_port()
        self.password = secrets.token_hex(16)
        realm = folder / "realm"
        realm.touch(mode=0o600)
        realm.write_text(f"harness: {self.password}\n")
        command = [
            find_java(),
            f"-Xmx{_heap_mb(context.memory_mb)}m",
            f"-XX:ActiveProcessorCount={context.cores}",
            "-XX:-UsePerfData",  # It would be written outside the job's folder.
            *_QUICK_START,
            "-Dsys.ai.h2o.telemetry.disabled=true",
            f"-Djava.io.tmpdir={folder}",
            *("-jar", h2o.JAR),
            *("-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-port", self.port, "-disable_net", "-disable_flow"),
            *("-hash_login", "-login_conf", realm, "-name", secrets.token_hex(8)),
            *("-nthreads", context.cores, "-ice_root", folder, "-flow_dir", folder, "-allow_unsupported_java"),
            *("-log_level", "WARN", "-notify_local", self.announcement),
        ]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env={**os.environ, "DO_NOT_TRACK": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def connect(self) -> None:
        """Waits for this very JVM to be ready, so that the client never talks to another holder of the port."""
        # Releases before 3.46.0.12 have no telemetry to turn off. Asking imports the client, while the JVM starts.
        quiet = {"telemetry": False} if "telemetry" in inspect.signature(h2o.connect).parameters else {}
        deadline = time.monotonic() + _START_SECONDS
        while not self.announcement.exists():
            if self.process.poll() is not None or time.monotonic() > deadline:
                output = self.log.read_text(errors="replace")
                raise RuntimeError(f"H2O's JVM did not start. Its last output:\n{output[-2000:]}")
            time.sleep(0.02)
        # The client would send even loopback requests, with the password, through a configured proxy.
        os.environ["no_proxy"] = "127.0.0.1"
        h2o.connect(url=f"http://127.0.0.1:{self.port}", auth=("harness", self.password), verbose=False, **quiet)
        h2o.no_progress()

    def stop(self) -> None:
        try:
            if h2o.connection() is not None:
                h2o.connection().close()
        finally:
            self.process.kill()
            self.process.wait()


def wait(reply: Mapping[str, Any], overdue: Callable[[], bool], interval: float = 0.2) -> bool:
    """Waits for the job that `reply` announces. Returns False as soon as it is overdue, and leaves it running."""
    while (job := h2o.api(f"GET /3/Jobs/{_key(reply)}")["jobs"][0])["status"] in ("CREATED", "RUNNING"):
        if overdue():
            return False
        time.sleep(interval)
    if job["status"] == "FAILED":
        raise RuntimeError(f"H2O failed: {job['exception']}")
    return True


def cancel(reply: Mapping[str, Any], patience: float | None) -> None:
    """Tells the job that `reply` announces to stop, and waits at most `patience` seconds for it to do so.

    H2O answers only once the model in hand has stopped, and a model can go many seconds without looking for the signal.
    """
    connection = h2o.connection()
    connection.timeout_interval = None if patience is None else max(_SHORTEST_PATIENCE, patience)
    try:
        with contextlib.suppress(h2o.exceptions.H2OConnectionError):
            h2o.api(f"POST /3/Jobs/{_key(reply)}/cancel")
    finally:
        connection.timeout_interval = None


def _key(reply: Mapping[str, Any]) -> str:
    return reply["job"]["key"]["name"]


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _heap_mb(memory_mb: int) -> int:
    """Two thirds of what is free: H2O's XGBoost lives outside the heap, and its makers advise leaving it a third."""
    taken = psutil.Process().memory_info().rss // 2**20 + _JVM_OVERHEAD_MB
    return max(_SMALLEST_HEAP_MB, (memory_mb - taken) * 2 // 3)
