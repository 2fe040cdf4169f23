"""A suspect in an ONNX file, run by onnxruntime."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import onnxruntime
from pydantic import TypeAdapter, ValidationError

from backstamp.data.fitting import Pixels
from backstamp.data.preprocessing import Preprocessing
from backstamp.errors import InputError, SuspectError
from backstamp.files import file_sha256
from backstamp.suspects.inputs import TensorInput, batches, completed
from backstamp.suspects.onnx_graph import Graph, read_graph
from backstamp.suspects.outputs import Reader
from backstamp.suspects.protocol import Answer, Identity, Intake
from backstamp.suspects.settings import ApiSettings

_DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"} | {
    f"tensor({name})": name
    for name in ("float16", "uint8", "int8", "uint16", "int16", "int32", "int64")
}
# Larger batches fall out of the processor's cache and run no faster.
_BATCH_PIXELS = 64 * 32 * 32
# These take their scale from the whole batch, so one image would sway another's answer.
_BATCH_DEPENDENT = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul"}
_FATAL_ONLY = 4


class OnnxSuspect:
    intake: Intake = "tensors"

    def __init__(self, path: Path, settings: ApiSettings) -> None:
        try:
            graph = read_graph(path)
            hashes = {name: file_sha256(file) for name, file in _files(path, graph).items()}
            self._session = _start_session(path)
            self._input_name, self._input = _image_input(self._session, settings)
        except OSError as error:
            raise InputError(
                f"{error.filename or path} cannot be read: {error.strerror}."
            ) from error
        except ValueError as error:
            raise InputError(f"{path} cannot be used as an ONNX classifier: {error}.") from error
        self.identity = Identity(
            kind="onnx", location=str(path), file_hashes=hashes, settings=settings.reading()
        )
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._own = _stored(metadata.get("preprocessing"), Preprocessing)
        self.classes = _stored(metadata.get("classes"), tuple[str, ...]) or None
        self._outputs = [output.name for output in self._session.get_outputs()]
        if settings.output not in (None, *self._outputs):
            raise InputError(f"{path} has no output {settings.output!r}, only {self._outputs}.")
        meanings = {name: meaning for name in self._outputs if (meaning := graph.meaning(name))}
        self._reader = Reader(settings.output, settings.single_score, meanings)
        self._one_by_one = bool(graph.operators & _BATCH_DEPENDENT)

    def preprocessing(self, recorded: Preprocessing) -> Preprocessing:
        return self._input.adapt(completed(self._own, recorded))

    def answer(self, images: Pixels, preprocessing: Preprocessing) -> Iterator[tuple[int, Answer]]:
        size = _BATCH_PIXELS // (preprocessing.height * preprocessing.width)
        for start, batch in batches(images, self._input.fixed_batch or max(size, 1)):
            yield from enumerate(self._answers(batch, preprocessing), start)

    def _answers(self, images: Pixels, preprocessing: Preprocessing) -> Iterator[Answer]:
        if not self._one_by_one:
            try:
                yield from self._run(images, preprocessing)
                return
            except SuspectError:
                # Exporters often declare an open batch and leave a reshape to one image inside.
                if self._input.fixed_batch or len(images) == 1:
                    raise
                self._one_by_one = True
        for _, image in batches(images, 1):
            yield from self._run(image, preprocessing)

    def _run(self, images: Pixels, preprocessing: Preprocessing) -> list[Answer]:
        tensor = self._input.tensor(images, preprocessing)
        try:
            values = self._session.run(None, {self._input_name: tensor})
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise SuspectError(f"{self.identity.location} failed to run: {error}") from error
        outputs = dict(zip(self._outputs, values, strict=True))
        return self._reader.batch(outputs, self._input.fixed_batch or len(images))[: len(images)]


def _files(path: Path, graph: Graph) -> dict[str, Path]:
    """The model and its side files, by name. A stranger's model may not read other files."""
    files = {path.name: path}
    # In a hub's cache the model and its weights are both links into one other folder.
    folders = path.parent.resolve(), path.resolve().parent
    for name in sorted(graph.side_files):
        spelled, file = PureWindowsPath(name), path.parent / name
        inside = any(file.resolve().is_relative_to(folder) for folder in folders)
        if spelled.anchor or ".." in spelled.parts or not inside:
            raise ValueError(f"it names a weight file outside its own folder, {name!r}")
        if not file.is_file():
            raise ValueError(f"its weight file {name!r} is missing. Put it beside the model")
        files[name] = file
    return files


def _start_session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    try:
        return onnxruntime.InferenceSession(
            path, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise ValueError(str(error).rstrip(".\n")) from error


def _image_input(session: Any, settings: ApiSettings) -> tuple[str, TensorInput]:
    inputs = session.get_inputs()
    if len(inputs) != 1:
        names = [declared.name for declared in inputs]
        raise ValueError(f"it needs the inputs {names}, not one image. Wrap it in a callable")
    name, kind, shape = inputs[0].name, inputs[0].type, inputs[0].shape
    if kind not in _DTYPES:
        raise ValueError(f"its input is a {kind}, not pixels. Wrap it in a callable")
    return name, TensorInput.declared(_DTYPES[kind], shape, settings.layout or "nchw")


def _stored[T](text: str | None, kind: type[T]) -> T | None:
    """A metadata entry, unless it is absent or another tool uses the key in its own way."""
    try:
        return TypeAdapter(kind).validate_json(text) if text else None
    except ValidationError:
        return None
