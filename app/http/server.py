"""`quantsat serve`: the application on a socket."""

import socket
from contextlib import closing

import uvicorn

from quantsat.app.errors import ServiceError
from quantsat.app.http.application import Application
from quantsat.app.http.guard import Guard, is_loopback
from quantsat.app.http.observer import Metrics, Observer
from quantsat.app.http.pace import paced_protocol
from quantsat.app.http.pool import Pool
from quantsat.app.logs import event
from quantsat.app.service import Service, running_service, stop_requests
from quantsat.app.settings import Settings
from quantsat.ir.errors import InputError


def serve(settings: Settings) -> None:
    stop = stop_requests()  # uvicorn takes the signals over while it runs
    with (
        _listen(settings) as listener,
        running_service(settings) as service,
        closing(Pool(settings, service.storage.scratch)) as pool,
    ):
        config = uvicorn.Config(
            _assemble(service, pool),
            http=paced_protocol(settings.silence_seconds),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=settings.shutdown_seconds,
        )
        host, port = listener.getsockname()[:2]
        event(
            "listening", url=f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        )
        if not stop.is_set():
            uvicorn.Server(config).run([listener])


def _assemble(service: Service, pool: Pool) -> Application:
    application = Application()
    metrics = application.state.metrics = Metrics(service.jobs)
    application.state.service, application.state.pool = service, pool
    owners = {token.get_secret_value(): name for token, name in service.settings.tokens.items()}
    application.add_middleware(Guard, owners)
    application.add_middleware(Observer, metrics)
    return application


def _listen(settings: Settings) -> socket.socket:
    host, port = settings.host, settings.port
    if not settings.tokens and not is_loopback(host):
        raise InputError(
            f"other machines could reach a server on '{host}', so it needs tokens:"
            " set QUANTSAT_TOKENS, or listen on 127.0.0.1"
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ServiceError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
