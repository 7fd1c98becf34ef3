#!/usr/bin/python3
"""A SciTokens issuer on loopback. It serves its key, or given an audience prints a token."""

import json
import ssl
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_private_key

ISSUER = "https://issuer.site.test"
CERTIFICATE, KEY_FILE = "/srv/pki/issuer.pem", "/srv/pki/issuer.key"
KEY = load_pem_private_key(Path(KEY_FILE).read_bytes(), None)


def token(audience):
    now = int(time.time())
    claims = {
        "iss": ISSUER,
        "sub": "pilot",
        "aud": audience,
        "ver": "scitoken:2.0",
        "jti": str(uuid.uuid4()),
        "scope": "condor:/READ condor:/WRITE",
        "iat": now,
        "nbf": now - 5,
        "exp": now + 4 * 3600,
    }
    return jwt.encode(claims, KEY, "RS256", {"kid": "site"})


class Keys(BaseHTTPRequestHandler):
    """One answer serves as both the issuer's metadata and its list of keys."""

    def do_GET(self):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
        key |= {"kid": "site", "alg": "RS256", "use": "sig"}
        body = json.dumps({"issuer": ISSUER, "jwks_uri": f"{ISSUER}/keys", "keys": [key]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def serve():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(CERTIFICATE, KEY_FILE)
    server = HTTPServer(("127.0.0.1", 443), Keys)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(token(sys.argv[1]))
    else:
        serve()
