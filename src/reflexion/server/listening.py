"""Serving the application on a socket."""

import socket
import ssl
from pathlib import Path
from typing import Any

import uvicorn

from reflexion.core.errors import InputError
from reflexion.server import app
from reflexion.server.service import Service


class Server(uvicorn.Server):
    """A uvicorn server for `service`. It binds its socket at once, so that `url` is right even for port 0."""

    def __init__(
        self, service: Service, host: str, port: int, certificate: Path | None = None, key: Path | None = None
    ) -> None:
        if certificate:
            _require_certificate(certificate, key)
        if ":" in host:
            family = socket.AF_INET6
        else:
            family = socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            cause = (error.strerror or "").partition(" (while")[0]
            raise InputError(f"cannot listen on {host}, port {port}: {cause}; try another --host or --port") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        if ":" in name:
            name = f"[{name}]"
        scheme = "https" if certificate else "http"
        self.url = f"{scheme}://{name}:{self._socket.getsockname()[1]}"
        self.app = app.create(service)
        # No access log: it would hold the sign-in link.
        quiet: dict[str, Any] = {"log_level": "warning", "access_log": False, "server_header": False}
        tls: dict[str, Any] = {"ssl_certfile": certificate, "ssl_keyfile": key}
        super().__init__(uvicorn.Config(self.app, ws="none", timeout_graceful_shutdown=5, **quiet, **tls))

    def listen(self) -> None:
        self.run([self._socket])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.app.state.stopping = True  # so that streams of events end
        await super().shutdown(sockets)


def _require_certificate(certificate: Path, key: Path | None) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        cause = "a file is missing" if isinstance(error, FileNotFoundError) else error.strerror
        raise InputError(
            f"the certificate {certificate} cannot be used: {cause}; give it and its unencrypted key as PEM files,"
            " with --tls-cert and --tls-key"
        ) from None
