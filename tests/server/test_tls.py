import datetime
import ipaddress
import ssl
import threading
from pathlib import Path

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import eventually

from reflexion.server.listening import Server
from reflexion.server.service import Service, Settings
from reflexion.store import Store


def write_certificate():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
    )
    pem = serialization.Encoding.PEM
    Path("cert.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    Path("key.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))


def test_the_server_speaks_tls():
    write_certificate()
    server = Server(Service(Store("s.db"), {}, Settings()), "127.0.0.1", 0, Path("cert.pem"), Path("key.pem"))
    thread = threading.Thread(target=server.listen, daemon=True)
    thread.start()
    try:
        eventually(lambda: server.started)
        trust = ssl.create_default_context(cafile="cert.pem")
        assert server.url.startswith("https://")
        assert httpx.get(f"{server.url}/healthz", verify=trust, trust_env=False).status_code == 200
    finally:
        server.should_exit = True
        thread.join()


def test_a_certificate_that_cannot_be_used_is_named(cli):
    Path("cert.pem").write_text("no certificate")
    done = cli("serve", "--port", "0", "--tls-cert", "cert.pem")
    assert (done.returncode, "the certificate cert.pem cannot be used" in done.stderr) == (2, True)
