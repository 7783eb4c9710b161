"""Signs the claims in its argument with a new key of each algorithm, as a provider built on PyJWT would.

It prints one JSON object, which has the public key and the token by algorithm.
"""

import json
import sys

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

KEYS = {
    "RS256": rsa.generate_private_key(public_exponent=65537, key_size=2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}


def mint(claims: dict, algorithm: str, key: PrivateKeyTypes) -> dict:
    kid = f"pyjwt-{algorithm}"
    jwk = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
    return {"jwk": {**jwk, "kid": kid}, "token": jwt.encode(claims, key, algorithm, {"kid": kid})}


if __name__ == "__main__":
    claims = json.loads(sys.argv[1])
    print(json.dumps({algorithm: mint(claims, algorithm, key) for algorithm, key in KEYS.items()}))
