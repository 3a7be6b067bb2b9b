#!/usr/bin/python3
"""Puts players into matches. POST /join answers with a server's address and a ticket for it.

Every caller is a new guest. A real matchmaker takes the user from its own login, and limits the rate.
"""

import argparse
import json
import ssl
import sys
import threading
import time
import urllib.request
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jwt

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
TICKET_SECONDS = 30


class NoServer(Exception):
    pass


class Matchmaker:
    def __init__(self, options):
        self.options = options
        self.secret = options.ticket_key.read_text(encoding="utf-8-sig").strip()
        self.lock = threading.Lock()
        self.server = None
        self.places = 0
        self.closes_at = 0

    def allocate(self):
        """Has Agones take one ready server out of the fleet."""
        options = self.options
        allocation = {
            "apiVersion": "allocation.agones.dev/v1",
            "kind": "GameServerAllocation",
            "spec": {"selectors": [{"matchLabels": {"agones.dev/fleet": options.fleet}}]},
        }
        request = urllib.request.Request(
            f"{options.api}/apis/allocation.agones.dev/v1/namespaces/{options.namespace}"
            "/gameserverallocations",
            json.dumps(allocation).encode(),
            {"Content-Type": "application/json"},
        )
        context = None
        if options.api.startswith("https:"):
            # Read each time, because Kubernetes renews it.
            request.add_header("Authorization", "Bearer " + (ACCOUNT / "token").read_text().strip())
            context = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        with opener.open(request, timeout=5) as answer:
            status = json.load(answer)["status"]
        if status["state"] != "Allocated":
            raise NoServer(status["state"])
        host = f"[{status['address']}]" if ":" in status["address"] else status["address"]
        return status["gameServerName"], f"{host}:{status['ports'][0]['port']}"

    def join(self):
        with self.lock:
            if self.places == 0 or time.monotonic() > self.closes_at:
                self.server = self.allocate()
                self.places = self.options.players
                self.closes_at = time.monotonic() + self.options.fill_seconds
            self.places -= 1
            name, address = self.server
        claims = {
            "sub": f"guest-{uuid.uuid4()}",
            "aud": name,
            "iat": int(time.time()),
            "exp": int(time.time()) + TICKET_SECONDS,
            "jti": uuid.uuid4().hex,
        }
        return {"server": name, "address": address, "ticket": jwt.encode(claims, self.secret)}


class JsonHandler(BaseHTTPRequestHandler):
    timeout = 10

    def answer(self, code, value):
        body = json.dumps(value).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Handler(JsonHandler):
    def do_POST(self):
        if self.path != "/join":
            return self.answer(404, {"error": "there is only POST /join"})
        try:
            match = self.server.matchmaker.join()
        except (NoServer, OSError) as fault:
            print(f"no server was allocated: {fault}", file=sys.stderr)
            return self.answer(503, {"error": "no server is free; try again shortly"})
        self.answer(200, match)


def listen(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticket-key", type=Path, required=True, help="from tickwire keygen --tickets")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--api", default="https://kubernetes.default.svc")
    parser.add_argument("--namespace", default="default")
    parser.add_argument("--fleet", default="arena")
    parser.add_argument("--players", type=int, default=2, help="in one match")
    parser.add_argument("--fill-seconds", type=float, default=10, help="how long a match takes more")
    options = parser.parse_args(words)
    if options.players < 1:
        parser.error("--players must be 1 or more")
    if not options.ticket_key.is_file():
        parser.error(f"--ticket-key: there is no file {options.ticket_key}")
    server = ThreadingHTTPServer((options.host, options.port), Handler)
    server.matchmaker = Matchmaker(options)
    return server


if __name__ == "__main__":
    listen().serve_forever()
