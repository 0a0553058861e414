"""Serving the application on a socket."""

import socket
from typing import Any

import uvicorn

from reflexion.core.errors import InputError
from reflexion.server import app
from reflexion.server.service import Service


class Server(uvicorn.Server):
    """The socket is bound at once, so that `url` is right even for port 0."""

    def __init__(self, service: Service, host: str, port: int) -> None:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            cause = (error.strerror or "").partition(" (while")[0]
            raise InputError(f"cannot listen on {host}, port {port}: {cause}; try another --host or --port") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{self._socket.getsockname()[1]}"
        self.app = app.create(service)
        # No access log: it would hold the sign-in link.
        quiet: dict[str, Any] = {"log_level": "warning", "access_log": False, "server_header": False}
        super().__init__(uvicorn.Config(self.app, ws="none", timeout_graceful_shutdown=5, **quiet))

    def listen(self) -> None:
        self.run([self._socket])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.app.state.stopping = True  # so that streams of events end
        await super().shutdown(sockets)
