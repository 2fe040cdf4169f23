"""A token and the triggers go only to a server whose certificate checks out."""

import ssl
import subprocess

import pytest
from mock_api import MockApi
from onnx_models import PREPROCESSING, logits_of, random_images

from backstamp.errors import SuspectError
from backstamp.suspects.http import client
from backstamp.suspects.opening import open_suspect
from backstamp.suspects.settings import ApiSettings


def server_for(name, folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
    places = ("-addext", f"subjectAltName={name}", "-keyout", key, "-out", certificate)
    subprocess.run([*command.split(), *places], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return MockApi("hf", logits_of, token="secret", tls=context), str(certificate)


def ask(api):
    suspect = open_suspect(api.url, api=ApiSettings(protocol="hf", max_wait=0.01))
    return list(suspect.answer(random_images(3), PREPROCESSING))


@pytest.fixture(autouse=True)
def fresh_client(monkeypatch):
    monkeypatch.setattr(client, "_tls", client._tls.__wrapped__)
    monkeypatch.setenv("BACKSTAMP_TOKEN", "secret")


def test_a_trusted_certificate_is_accepted(tmp_path, monkeypatch):
    api, certificate = server_for("IP:127.0.0.1", tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    with api:
        assert len(ask(api)) == len(api.answered) == 3


@pytest.mark.parametrize(("name", "trusted"), [("IP:127.0.0.1", False), ("DNS:other.test", True)])
def test_nothing_is_sent_past_a_bad_certificate(tmp_path, monkeypatch, name, trusted):
    api, certificate = server_for(name, tmp_path)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", certificate)
    with api, pytest.raises(SuspectError, match="mismatch" if trusted else "self.signed"):
        ask(api)
    assert not api.requests
