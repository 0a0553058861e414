"""The dashboard and the HTTP API. Its tokens can be managed without the `server` extra, so nothing is imported here."""
