"""A throwaway PostgreSQL and S3 server on loopback. `make backends` runs this file."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.app.servers import free_port, wait_for


class Relay:
    """Stands between a service and its S3 server, and can `refuse` or `hang` until it `mend`s."""

    def __init__(self, endpoint):
        self._target, self._port = ("127.0.0.1", int(endpoint.rpartition(":")[2])), free_port()
        self.endpoint = f"http://127.0.0.1:{self._port}"
        self._flowing, self._sockets = threading.Event(), []

    def __enter__(self):
        self.mend()
        return self

    def __exit__(self, *_):
        self.refuse()
        self._flowing.set()

    def hang(self):
        self._flowing.clear()

    def refuse(self):
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._flowing.set()
        if not self._sockets:
            self._sockets.append(socket.create_server(("127.0.0.1", self._port)))
            self._spawn(self._accept, self._sockets[0])

    def _spawn(self, loop, *ends):
        def until_closed():
            with suppress(OSError):
                loop(*ends)

        threading.Thread(target=until_closed, daemon=True).start()

    def _accept(self, listener):
        while True:
            ends = listener.accept()[0], socket.create_connection(self._target)
            self._sockets += ends
            self._spawn(self._pump, *ends)
            self._spawn(self._pump, *ends[::-1])

    def _pump(self, source, sink):
        while (data := source.recv(2**16)) and self._flowing.wait():
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def backends():
    """Gives the environment variables that select them."""
    with ExitStack() as stack:
        yield _postgresql(stack) | _s3(stack)


def _start(stack, command, folder, stop_signal, **how):
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, **how)
    stack.callback(process.wait)
    stack.callback(process.send_signal, stop_signal)


def _postgresql(stack):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    password, port = secrets.token_hex(8), free_port()
    (folder / "password").write_text(password)
    account = {}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root
        account = {"user": "nobody"}
        shutil.chown(folder, "nobody")
    create = ["initdb", "-D", "data", "-U", "quantsat", "--pwfile=password", "--auth=scram-sha-256"]
    subprocess.run(
        [*create, "-E", "UTF8"], cwd=folder, check=True, stdout=subprocess.PIPE, **account
    )
    serve = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    _start(stack, serve, folder, signal.SIGINT, **account)
    url = f"postgresql://quantsat:{password}@127.0.0.1:{port}/postgres"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    wait_for(answers, pause=0.2)
    return {"QUANTSAT_DATABASE_URL": url}


def _s3(stack):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    keys = {"AWS_ACCESS_KEY_ID": "quantsat", "AWS_SECRET_ACCESS_KEY": secrets.token_hex(8)}
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    serve = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false"]
    serve += ["-s3", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=1024"]
    serve += [f"-{part}.localSocket={folder / part}.sock" for part in ("filer", "s3")]
    serve += [f"-{name}={port}" for name, port in ports.items()]
    _start(stack, serve, folder, signal.SIGKILL, env=os.environ | keys)
    access = {
        "AWS_ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ALLOW_HTTP": "true",
        **keys,
    }
    store = S3Store("quantsat", config=access, retry_config={"max_retries": 0})

    def stores():  # the first upload creates the bucket
        with suppress(BaseError, FileNotFoundError):
            return store.put("ready", b"ready")

    wait_for(stores, pause=0.5)
    return {"QUANTSAT_BLOB_URL": "s3://quantsat", **access}


if __name__ == "__main__":
    with backends() as variables, suppress(KeyboardInterrupt):
        print(*(f"export {name}={value}" for name, value in variables.items()), sep="\n")
        print("# Ctrl-C stops both servers and removes their data.", flush=True)
        signal.pause()
