"""Prints keys, and tickets made by PyJWT, as JSON for ticket_test.cc."""

import base64
import hashlib
import hmac
import json

import jwt
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec, rsa

NOW = 1_800_000_000
SECRET = "a secret that is at least 32 bytes long"


def pair(key):
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    return {"private": private.decode(), "public": public.decode()}


keys = {
    "HS256": {"private": SECRET, "public": SECRET},
    "ES256": pair(ec.generate_private_key(ec.SECP256R1())),
    "RS256": pair(rsa.generate_private_key(65537, 2048)),
}


def ticket(algorithm="HS256", key=SECRET, headers=None, **changes):
    claims = {"sub": "ada", "aud": "eu-1", "iat": NOW, "exp": NOW + 60, **changes}
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, key, algorithm, headers)


def signed_as_hs256(token, secret):
    """PyJWT refuses to make these."""
    text = token.rpartition(".")[0]
    digest = hmac.digest(secret.encode(), text.encode(), hashlib.sha256)
    return text + "." + base64.urlsafe_b64encode(digest).decode().rstrip("=")


output = {
    "now": NOW,
    "keys": keys,
    "signed": {name: ticket(name, key["private"], data={"team": 2}) for name, key in keys.items()},
    "public_key_as_secret": signed_as_hs256(ticket(), keys["RS256"]["public"]),
    "good": [
        ticket(aud=["eu-2", "eu-1"]),
        ticket(exp=NOW + 59.5),
        ticket(nbf=NOW + 3, iat=NOW + 3, jti="1"),
        ticket(headers={"kid": "first"}, exp=NOW - 2),
    ],
    # Each with a word of its refusal.
    "bad": [
        [ticket(exp=NOW - 10), "expired 10 s ago"],
        [ticket(exp=None), "never expires"],
        [ticket(exp="soon"), "never expires"],
        [ticket(exp=(NOW + 60) * 1000), "max_lifetime"],
        [ticket(exp=1e300), "max_lifetime"],
        [ticket(iat=None), "when it was issued"],
        [ticket(iat=1000 * NOW), "issued in the future"],
        [ticket(nbf=NOW + 30), "not valid yet"],
        [ticket(aud="eu-2"), "not for this server"],
        [ticket(aud=None), "not for this server"],
        [ticket(sub=None), "names no user"],
        [ticket(sub=7), "names no user"],
        [ticket(key=SECRET + "!"), "not signed"],
        [ticket("HS512"), "not signed"],
        [ticket("none", None), "not signed"],
        [signed_as_hs256(ticket("HS512"), SECRET), "header"],
        [ticket(headers={"crit": ["x"]}), "header"],
        [ticket(data=json.loads("[" * 100 + "]" * 100)), "not a JSON object"],
    ],
}
print(json.dumps(output))
