"""Encryption at rest: AES-256-GCM, with a key that scrypt derives from `REFLEXION_KEY`."""

import base64
import hashlib
import hmac
import os

from reflexion.core.errors import StoreError, missing_extra

_NONCE = 12


class Cipher:
    def __init__(self, passphrase: str, salt: bytes) -> None:
        try:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM
            from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
        except ImportError:
            raise missing_extra("REFLEXION_KEY", "encryption") from None
        keys = Scrypt(salt, length=64, n=1 << 15, r=8, p=1).derive(os.fsencode(passphrase))
        self._aes = AESGCM(keys[:32])
        self._digest_key = keys[32:]

    def encrypt(self, data: bytes, owner: bytes = b"") -> bytes:
        """Encrypt `data`, so that it can be decrypted only with the same `owner`."""
        nonce = os.urandom(_NONCE)
        return nonce + self._aes.encrypt(nonce, data, owner)

    def decrypt(self, data: bytes, owner: bytes = b"") -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return self._aes.decrypt(data[:_NONCE], data[_NONCE:], owner)
        except (InvalidTag, ValueError):
            raise StoreError("an encrypted record is damaged, or was moved; restore the store from a backup") from None

    def digest(self, data: bytes) -> str:
        """Return a keyed hash of `data`. Without the key, it is of no use for guessing the data."""
        return hmac.new(self._digest_key, data, hashlib.sha256).hexdigest()


def tie(*owner: object) -> bytes:
    """Join the fields that identify a row's owner into the bytes that its encryption or signature is bound to."""
    return "\0".join("" if part is None else str(part) for part in owner).encode(errors="replace")


def seal(cipher: Cipher | None, text: str, *owner: str | None) -> str:
    """Return `text` in its stored form: encrypted and bound to `owner`, or unchanged if there is no cipher."""
    if not cipher:
        return text
    return base64.b64encode(cipher.encrypt(text.encode(), tie(*owner))).decode()


def unseal(cipher: Cipher | None, stored: str, *owner: str | None) -> str:
    if not cipher:
        return stored
    return cipher.decrypt(base64.b64decode(stored), tie(*owner)).decode()
