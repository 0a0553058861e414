"""Connecting to Temporal."""

import asyncio
import atexit
import os
import re
import time
from dataclasses import dataclass

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, RPCStatusCode

from reflexion.core.errors import InputError, ReflexionError
from reflexion.core.text import shorten

_PATIENCE = 20  # seconds
_KEY = "check TEMPORAL_API_KEY"
_FIXES = {
    RPCStatusCode.NOT_FOUND: "set TEMPORAL_NAMESPACE to one that exists",
    RPCStatusCode.UNAUTHENTICATED: _KEY,
    RPCStatusCode.PERMISSION_DENIED: f"{_KEY} and TEMPORAL_NAMESPACE",
}

# The process aborts if a thread of the SDK needs the interpreter during shutdown. A client cannot be closed, so the
# threads are given a moment to finish.
atexit.register(time.sleep, 0.2)


@dataclass(frozen=True)
class Temporal:
    """A server and a task queue. Namespace, TLS and API key come from Temporal's own environment variables."""

    address: str
    queue: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", self.address):
            raise InputError("--temporal takes HOST:PORT, as in localhost:7233; for TLS, set TEMPORAL_TLS=true")
        if not re.fullmatch(r"\w[\w.-]{0,199}", self.queue):
            raise InputError(f"a queue's name has up to 200 letters, digits, dots and dashes, not {self.queue!r}")

    async def connect(self) -> Client:
        try:
            given = {name: value for name, value in os.environ.items() if value}  # an empty key would turn TLS on
            settings = ClientConfig.load_client_connect_config(override_env_vars=given)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"Temporal's settings cannot be read: {error}; check the TEMPORAL_ variables") from None
        settings["target_host"] = self.address
        runtime = Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(TelemetryFilter("ERROR", "ERROR"))))
        try:
            async with asyncio.timeout(_PATIENCE):
                client = await Client.connect(**settings, runtime=runtime)
                await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
                return client
        except RPCError as error:
            cause = error.message
            fix = _FIXES.get(error.status, "check the server")
        except (RuntimeError, ValueError, TimeoutError) as error:
            # The client's own error is a long chain, with the cause in its last quotes.
            cause = (re.findall(r'"([^"]+)"', str(error)) or [str(error) or "no answer"])[-1]
            refused = re.search("Unauthenticated|PermissionDenied|authentication|permission", str(error))
            if refused:
                fix = _KEY
            else:
                fix = "check the address, that the server runs, and the TEMPORAL_TLS variables"
        raise ReflexionError(f"Temporal at {self.address} cannot be used ({shorten(cause, 200)}); {fix}")
