import ssl
import threading
from pathlib import Path

import httpx
from certificates import write_certificate
from support import eventually

from reflexion.server.listening import Server
from reflexion.server.service import Service, Settings
from reflexion.store import Store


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
