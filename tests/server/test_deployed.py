"""The dashboard as a team runs it: on PostgreSQL, with MiniLM and a priced model, behind a proxy that ends TLS."""

import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from selectors import EVENT_READ, DefaultSelector
from urllib.parse import urlsplit

from browsing import follow, owners_page, press, shows
from certificates import write_certificate
from serving import RULE, run, site_for


@contextmanager
def tls_proxy(url):
    """Yield the address of a proxy that ends TLS, and passes each request on as it is, with its Host header."""
    write_certificate()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection(("127.0.0.1", urlsplit(url).port)) as server,
                DefaultSelector() as ready,
            ):
                ready.register(client, EVENT_READ, server)
                ready.register(server, EVENT_READ, client)
                while True:
                    for key, _ in ready.select():
                        data = key.fileobj.recv(1 << 16)
                        if not data:
                            return
                        key.data.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_address[1]}"
        finally:
            proxy.shutdown()


def test_a_lesson_is_added_recalled_by_meaning_priced_and_retired_through_the_proxy(server, new_database, browser):
    job = {"check": f"grep -q Support || {{ echo '{RULE}'; exit 1; }}", "lessons": {"embedder": "minilm"}}
    job["prices"] = {"m": (1000, 2000)}
    with (
        site_for(server, new_database(), only={"signed": job}) as site,
        tls_proxy(site.url) as url,
        owners_page(browser, site, url) as page,
    ):
        page.context.clear_cookies()
        page.goto("/lessons")
        page.get_by_label("Token").fill(site.token())
        press(page, "Sign in")
        page.get_by_text("Add a lesson").click()
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.get_by_label("One short rule").fill("Close with -- Support")
        page.get_by_label("A task that it applies to").fill("What does this car cost?")
        press(page, "Add")
        shows(page, "for everyone")

        ended = run(site.client(), "How expensive is the automobile?")  # they have no word in common
        page.goto(f"/runs/{ended['run_id']}")
        for text in ("Passed at attempt 1", "Close with -- Support", "30 tokens, $0.0400"):
            shows(page, text)
        follow(page, "Overview")
        for text in ("1 run had it and 0 did not", "$0.0400", "The job signed"):
            shows(page, text)
        page.goto("/lessons")
        page.get_by_label("Tick all on this page").check()
        press(page, "Retire the ticked ones")
        shows(page, "Retired 1 lesson")
