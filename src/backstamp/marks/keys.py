"""The owner's Ed25519 key pair, stored as ordinary PEM files."""

from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from backstamp.errors import InputError
from backstamp.files import StrPath, require_absent, write_new

PrivateKey = StrPath | Ed25519PrivateKey
PublicKey = StrPath | Ed25519PublicKey
_MAX_KEY_BYTES = 1 << 16


def keygen(path: StrPath) -> Path:
    """Write a private key to `path` and return the path of the public key beside it."""
    private_path, public_path = Path(path), Path(f"{Path(path)}.pub")
    require_absent(private_path)
    require_absent(public_path)
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    write_new(private_path, private, secret=True)
    write_new(public_path, public)
    return public_path


def load_private_key(source: PrivateKey) -> Ed25519PrivateKey:
    if isinstance(source, Ed25519PrivateKey):
        return source
    data = _read(source)
    if b"PUBLIC KEY" in data:
        raise InputError(f"{source} is a public key. Signing needs the private one, without .pub.")
    try:
        key = serialization.load_pem_private_key(data, password=None)
    except ValueError, TypeError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{source} is not an unencrypted Ed25519 key, as `keygen` writes it.")
    return key


def load_public_key(source: PublicKey) -> Ed25519PublicKey:
    if isinstance(source, Ed25519PublicKey):
        return source
    data = _read(source)
    if b"PRIVATE KEY" in data:
        raise InputError(f"{source} is a private key. Keep it secret, and give the .pub file.")
    try:
        key = serialization.load_pem_public_key(data)
    except ValueError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{source} is not an Ed25519 public key, as `keygen` writes it.")
    return key


def owner_id(key: Ed25519PublicKey) -> str:
    """The raw public key in hex, as statements and evidence name an owner."""
    return key.public_bytes_raw().hex()


def sign(key: Ed25519PrivateKey, purpose: str, payload: bytes) -> bytes:
    return key.sign(_bound(purpose, payload))


def is_signed(signer: str, purpose: str, payload: bytes, signature: bytes) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signer))
        key.verify(signature, _bound(purpose, payload))
    except InvalidSignature, ValueError:
        return False
    return True


def _bound(purpose: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding: a signature for one purpose serves no other."""
    return f"DSSEv1 {len(purpose)} {purpose} {len(payload)} ".encode() + payload


def _read(source: StrPath) -> bytes:
    try:
        with Path(source).open("rb") as stream:
            return stream.read(_MAX_KEY_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read the key {source}: {error.strerror}.") from error
