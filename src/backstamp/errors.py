"""The faults that Backstamp raises. A negative verdict is a value, never one of these."""

_EXTRAS = {
    "train": {
        *("accelerate", "filelock", "huggingface_hub", "matplotlib", "mlxtend", "onnx", "onnx_ir"),
        *("onnxscript", "safetensors", "timm", "torch", "torchvision"),
    },
    "transformers": {"transformers"},
    "parquet": {"pyarrow"},
    "dicom": {"pydicom"},
}


class BackstampError(Exception):
    """A fault whose message names its cause and can be shown to a user as it is."""


class InputError(BackstampError):
    """A file, argument or setting cannot be used."""


class InvalidMarkError(BackstampError):
    """The mark is damaged, altered or not this owner's."""


class InvalidEvidenceError(BackstampError):
    """The evidence contradicts itself or the mark."""


class SuspectError(BackstampError):
    """The suspect could not be queried, or its reply could not be understood."""


class ProtectionError(BackstampError):
    """The marked model failed its own check, so it was not written."""


def missing_extra(error: ModuleNotFoundError) -> str | None:
    """The extra that installs the module."""
    return next((extra for extra, modules in _EXTRAS.items() if error.name in modules), None)
