"""Reaching Temporal: TLS, client certificates and API keys, and what is said when it goes wrong."""

import asyncio
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from select import select

import h2.config
import h2.connection
import h2.events
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from reflexion import InputError, ReflexionError
from reflexion.fleet.connection import Temporal

KEY = "the-right-key"


def certify(name, authority=None):
    """Writes NAME.pem and NAME.key. Without an authority, it is one."""
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    issuer, signer = authority or (subject, key)
    now, day = datetime.now(UTC), timedelta(days=1)
    draft = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    use = x509.SubjectAlternativeName([x509.DNSName(name)]) if authority else x509.BasicConstraints(True, None)
    pem = serialization.Encoding.PEM
    Path(f"{name}.pem").write_bytes(draft.add_extension(use, False).sign(signer, hashes.SHA256()).public_bytes(pem))
    Path(f"{name}.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return subject, key


def admitted(client):
    """What the client has sent so far, if its first request has the key."""
    talk, sent = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False)), b""
    talk.initiate_connection()
    while data := client.recv(65536):
        sent += data
        for event in talk.receive_data(data):
            if isinstance(event, h2.events.RequestReceived):
                if (b"authorization", f"Bearer {KEY}".encode()) in event.headers:
                    return sent
                refusal = {":status": "200", "content-type": "application/grpc", "grpc-status": "16"}
                talk.send_headers(event.stream_id, [*refusal.items(), ("grpc-message", "bad key")], end_stream=True)
                client.sendall(talk.data_to_send())
    return None


@contextmanager
def gateway(upstream):
    """The development server has neither TLS nor keys, so this stands before it and demands both."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="authority.pem")
    context.load_cert_chain("temporal.test.pem", "temporal.test.key")
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED
    host, port = upstream.split(":")

    def relay(connection, *_):
        with suppress(OSError), context.wrap_socket(connection, server_side=True) as client:
            if not (sent := admitted(client)):
                return
            with socket.create_connection((host, int(port))) as server:
                server.sendall(sent)
                while data := (source := select([client, server], [], [])[0][0]).recv(65536):
                    (server if source is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{listener.server_address[1]}"
        listener.shutdown()


@pytest.fixture
def guarded(temporal_address, monkeypatch):
    authority = certify("authority")
    certify("temporal.test", authority), certify("client", authority), certify("stranger")
    files = {"SERVER_CA_CERT": "authority.pem", "CLIENT_CERT": "client.pem", "CLIENT_KEY": "client.key"}
    for name, file in files.items():
        monkeypatch.setenv(f"TEMPORAL_TLS_{name}_PATH", file)
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_NAME", "temporal.test")
    monkeypatch.setenv("TEMPORAL_API_KEY", KEY)
    with gateway(temporal_address) as address:
        yield address


def test_client_and_worker_work_through_tls_with_a_certificate_and_a_key(guarded, new_fleet, server):
    fleet = new_fleet()
    fleet.address = guarded
    Path("tasks.jsonl").write_text('{"prompt": "Say ok."}')
    with fleet.worker():
        status, _, said = fleet.run("batch", *server.options, "--expect", "ok", "--no-memory")
    assert (status, server.prompts) == (0, ["Say ok."]), said


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("API_KEY", "another-key", "check TEMPORAL_API_KEY"),
        ("TLS_SERVER_CA_CERT_PATH", "stranger.pem", "the TEMPORAL_TLS variables"),
        ("TLS_SERVER_NAME", "other.test", "the TEMPORAL_TLS variables"),
        ("TLS_CLIENT_KEY_PATH", "missing.key", "missing.key"),
        ("NAMESPACE", "missing", "set TEMPORAL_NAMESPACE"),
    ],
)
def test_a_wrong_setting_is_named(guarded, monkeypatch, variable, value, advice):
    monkeypatch.setenv(f"TEMPORAL_{variable}", value)
    with pytest.raises(ReflexionError, match=advice) as caught:
        asyncio.run(Temporal(guarded, "queue").connect())
    assert "another-key" not in str(caught.value)
    assert KEY not in str(caught.value)


def test_empty_variables_count_as_unset(temporal_address, monkeypatch):
    monkeypatch.setenv("TEMPORAL_API_KEY", "")
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "")
    assert asyncio.run(Temporal(temporal_address, "queue").connect()).namespace == "default"


def test_an_address_must_be_one_at_which_a_server_listens():
    with pytest.raises(InputError, match="HOST:PORT"):
        Temporal("https://127.0.0.1:7233", "queue")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ReflexionError, match=r"refused.*that the server runs"):
            asyncio.run(Temporal(f"127.0.0.1:{deaf.getsockname()[1]}", "queue").connect())
