"""The dashboard and the HTTP API. This file imports nothing, so that tokens work without the `server` extra."""
