"""Real `quantsat serve` and `quantsat worker` processes, and ways to watch them."""

import copy
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
QUANTSAT = [sys.executable, "-m", "quantsat"]


def wait_for(condition, seconds=120, pause=0.05):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def fill(disk, leaving=0):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).total))
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - leaving)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Worker:
    """Keyword arguments are settings. `launcher` is the command that stands for `quantsat`."""

    command, ready_message = "worker", "waiting for jobs"

    def __init__(self, home, *, launcher=QUANTSAT, environment=(), **settings):
        self.home, self.launcher = Path(home).resolve(), launcher
        self.settings = {"home": home, "shutdown_seconds": 1, **settings}
        self.environment = dict(environment)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill(children_too=True)

    def start(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("QUANTSAT_")}
        own = {f"QUANTSAT_{name.upper()}": str(value) for name, value in self.settings.items()}
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (read after the process ends)
        self.process = subprocess.Popen(
            [*self.launcher, self.command],
            env=inherited | self.environment | own,
            cwd=tempfile.gettempdir(),
            stderr=self._log,
            start_new_session=True,
        )
        wait_for(lambda: self.events(self.ready_message) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def kill(self, children_too=False):
        if children_too:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return os.pread(self._log.fileno(), 2**28, 0).decode()

    def events(self, message):
        lines = (line for line in self.log.split("\n")[:-1] if line.startswith("{"))
        return [event for event in map(json.loads, lines) if event["message"] == message]

    def job_process(self):
        """The child that is working on a job, if there is one."""
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if Path(child.cwd()).is_relative_to(self.home / "scratch"):
                    return child
        return None

    def hold_job(self):
        """Freeze the next job in the middle of its work."""
        child = wait_for(self.job_process, pause=0.005)
        child.suspend()
        return child


class Server(Worker):
    command, ready_message = "serve", "listening"

    def __init__(self, home, **settings):
        super().__init__(home, port=free_port(), **settings)
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        token = settings.get("tokens", "").split(",")[0].rpartition(":")[2]
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120)

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()

    def seen_by(self, token):
        """The same server, for the holder of another token."""
        view = copy.copy(self)
        headers = {"Authorization": f"Bearer {token}"}
        view.http = httpx.Client(base_url=self.url, headers=headers, timeout=120)
        return view

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    def await_quiet(self):
        """Wait until no job is left, so that `hold_job` catches the next."""
        names = [f'quantsat_jobs{{state="{state}"}}' for state in ("queued", "running")]
        wait_for(lambda: not any(map(self.metric, names)))

    def upload(self, content):
        data = content if isinstance(content, bytes) else content.read_bytes()
        self.http.put(f"/v1/blobs/{sha256(data)}", content=data).raise_for_status()
        return sha256(data)

    def submit(self, model, samples=None, **options):
        body = {"model": self.upload(model), "samples": samples and self.upload(samples)}
        body |= {"model_name": model.name} if isinstance(model, Path) else {}
        response = self.http.post("/v1/quantizations", json=body | {"options": options})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, id):
        return self.http.get(f"/v1/quantizations/{id}").raise_for_status().json()

    def finish(self, id):
        wait_for(lambda: self.job(id)["state"] not in ("queued", "running"), seconds=300)
        return self.job(id)

    def result(self, id):
        """The bytes of a job's model."""
        job = self.finish(id)
        assert job["state"] == "succeeded", (job, self.log[-3000:])
        return self.http.get(f"/v1/blobs/{job['result']['model']}").raise_for_status().content
