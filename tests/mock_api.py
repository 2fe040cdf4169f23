"""A model server on loopback that speaks one protocol strictly, and misbehaves on request.

    with MockApi("oip", predict, shape=(-1, 3, 32, 32)) as api:
        open_suspect(api.url)

`predict` maps a batch to scores [N, classes]. It gets the tensor as it was sent where `shape` is
given (oip, tfserving), and otherwise the decoded NHWC images. A request that breaks the protocol
is answered 400. `fault(number)` may return a `Reply` to send instead of prediction `number`.
"""

import base64
import contextlib
import io
import json
import math
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

PROTOCOLS = ("oip", "tfserving", "torchserve", "hf")
PATHS = {
    "oip": "/v2/models/net/infer",
    "tfserving": "/v1/models/net:predict",
    "torchserve": "/predictions/net",
    "hf": "/",
}
OIP_TYPES = {"float32": "FP32", "float16": "FP16", "uint8": "UINT8"}
TF_TYPES = {"float32": "DT_FLOAT", "float16": "DT_HALF", "uint8": "DT_UINT8"}
JSON_LENGTH = "Inference-Header-Content-Length"


@dataclass
class Reply:
    status: int = 200
    body: object = b""
    """Bytes, or anything else to be sent as JSON."""
    headers: dict = field(default_factory=dict)
    drip: float = 0
    """Seconds between the bytes of the reply, from its status line on."""
    cut: int | None = None
    """Close the connection after this many bytes, or this many before the end."""


DROP = Reply(cut=0)
WEB_PAGE = Reply(200, b"<!doctype html><title>Sign in</title>", {"Content-Type": "text/html"})


@dataclass
class Seen:
    method: str
    path: str
    headers: object
    time: float


@dataclass
class MockApi:
    protocol: str
    predict: object
    shape: tuple | None = None
    dtype: str = "float32"
    classes: tuple | None = None
    """The names in a torchserve or hf reply."""
    top: int = 5
    latency: float = 0
    token: str | None = None
    max_batch: int | None = None
    """More images in one request are answered 413."""
    binary: bool = False
    """Offer the binary tensor extension of oip."""
    metadata: object = True
    """False for none, or a document to send in place of the true one."""
    fault: object = None
    tls: object = None
    """A server's `SSLContext`, to speak https."""

    def __enter__(self):
        self.requests, self.answered = [], []
        self.posts = self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.api = self
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.origin = f"{'https' if self.tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = self.origin + PATHS[self.protocol]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, method, target, headers, body):
        path = target.partition("?")[0]
        with self._lock:
            self.requests.append(Seen(method, target, headers, time.monotonic()))
            number = self.posts
            self.posts += method == "POST"
        if self.token and headers["Authorization"] != f"Bearer {self.token}":
            return Reply(401, {"error": f"Invalid credentials: {headers['Authorization']}"})
        if method == "GET":
            return self._describe(path)
        if self.fault and (reply := self.fault(number)):
            return reply
        if path != PATHS[self.protocol]:
            return Reply(404, {"error": "Model not found"})
        try:
            batch = getattr(self, f"_read_{self.protocol}")(headers, body)
        except (AssertionError, LookupError, ValueError, OSError) as error:
            return Reply(400, {"error": f"Malformed request: {error!r}"})
        if len(batch) > (self.max_batch or math.inf):
            return Reply(413, b"<html>Request Entity Too Large</html>")
        with self._lock:
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        time.sleep(self.latency)
        with self._lock:
            self.in_flight -= 1
            self.answered.extend(batch)
            scores = np.asarray(self.predict(batch), np.float32)
        return getattr(self, f"_write_{self.protocol}")(scores)

    def _describe(self, path):
        shape = self.shape or (-1,)
        if path == "/v2" and self.protocol == "oip":
            extensions = ["binary_tensor_data"] * self.binary
            return Reply(200, {"name": "mock", "version": "1", "extensions": extensions})
        if self.metadata not in (True, False):
            return Reply(200, self.metadata)
        if self.metadata and (self.protocol, path) == ("oip", "/v2/models/net"):
            kind = OIP_TYPES[self.dtype] if self.shape else "BYTES"
            inputs = [{"name": "pixels", "datatype": kind, "shape": shape}]
            return Reply(200, {"name": "net", "platform": "mock", "inputs": inputs, "outputs": []})
        if self.metadata and (self.protocol, path) == ("tfserving", "/v1/models/net/metadata"):
            pixels = {
                "dtype": TF_TYPES[self.dtype] if self.shape else "DT_STRING",
                "tensor_shape": {"dim": [{"size": str(size), "name": ""} for size in shape]},
            }
            signatures = {
                "__saved_model_init_op": {"inputs": {}, "outputs": {}},
                "serving_default": {"inputs": {"pixels": pixels}, "outputs": {"dense": {}}},
            }
            return Reply(200, {"metadata": {"signature_def": {"signature_def": signatures}}})
        return Reply(404, {"error": "Not found"})

    def _read_oip(self, headers, body):
        length = int(headers.get(JSON_LENGTH, len(body)))
        (entry,) = json.loads(body[:length])["inputs"]
        raw = body[length:]
        assert entry["name"] == "pixels" or not self.metadata
        assert entry["datatype"] == (OIP_TYPES[self.dtype] if self.shape else "BYTES")
        if raw:
            assert self.binary and entry["parameters"]["binary_data_size"] == len(raw)
        else:
            assert headers["Content-Type"] == "application/json"
        if self.shape:
            values = np.frombuffer(raw, self.dtype) if raw else np.array(entry["data"])
            return self._checked(values.reshape(entry["shape"]))
        files = [base64.b64decode(text, validate=True) for text in entry.get("data", ())]
        while raw:
            end = 4 + int.from_bytes(raw[:4], "little")
            files, raw = [*files, raw[4:end]], raw[end:]
        assert entry["shape"] == [len(files)]
        return _decoded(files)

    def _write_oip(self, scores):
        output = {"name": "dense", "datatype": "FP32", "shape": scores.shape}
        if not self.binary:
            output["data"] = scores.ravel().tolist()
            return Reply(200, {"model_name": "net", "outputs": [output]})
        output["parameters"] = {"binary_data_size": scores.nbytes}
        head = json.dumps({"model_name": "net", "outputs": [output]}).encode()
        return Reply(200, head + scores.tobytes(), {JSON_LENGTH: len(head)})

    def _read_tfserving(self, headers, body):
        document = json.loads(body)
        assert document.keys() <= {"instances", "signature_name"}
        if self.shape:
            return self._checked(np.array(document["instances"]))
        return _decoded([base64.b64decode(item["b64"]) for item in document["instances"]])

    def _write_tfserving(self, scores):
        return Reply(200, {"predictions": scores.tolist()})

    def _read_torchserve(self, headers, body):
        assert headers["Content-Type"] == "image/png"
        return _decoded([body])

    _read_hf = _read_torchserve

    def _write_torchserve(self, scores):
        return Reply(200, dict(self._ranking(scores[0], "{}")))

    def _write_hf(self, scores):
        ranking = self._ranking(scores[0], "LABEL_{}")
        return Reply(200, [{"label": label, "score": score} for label, score in ranking])

    def _ranking(self, logits, unnamed):
        odds = np.exp(logits - logits.max())
        names = self.classes or [unnamed.format(place) for place in range(len(logits))]
        return [(names[i], float(odds[i] / odds.sum())) for i in np.argsort(-logits)[: self.top]]

    def _checked(self, tensor):
        assert all(want in (-1, got) for want, got in zip(self.shape, tensor.shape, strict=True))
        assert np.can_cast(tensor.dtype, self.dtype, "same_kind") or tensor.dtype.kind == "i"
        return tensor.astype(self.dtype)


def _decoded(files):
    return np.stack([np.atleast_3d(Image.open(io.BytesIO(f), formats=["PNG"])) for f in files])


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.api.respond(self.command, self.path, self.headers, body)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body)} | reply.headers
        lines = [f"HTTP/1.1 {reply.status} Mock", *(f"{k}: {v}" for k, v in headers.items())]
        data = ("\r\n".join([*lines, "", ""]).encode() + body)[: reply.cut]
        self.close_connection = reply.cut is not None
        for piece in [bytes([byte]) for byte in data] if reply.drip else [data]:
            self.wfile.write(piece)
            time.sleep(reply.drip)

    def do_GET(self):
        self.do_POST()
