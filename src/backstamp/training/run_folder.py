"""The folder that lets a killed run go on."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from backstamp.errors import InputError
from backstamp.files import new_folder


@dataclass(frozen=True)
class RunFolder:
    path: Path
    job: str
    """A digest of what the run is for. Only the same job may go on from it."""

    @classmethod
    def beside(cls, result: Path, *job: object) -> RunFolder:
        result = result.absolute()
        return cls.at(result.with_name(f"{result.name}.run"), *job)

    @classmethod
    def at(cls, path: Path, *job: object) -> RunFolder:
        return cls(path, hashlib.sha256(json.dumps(job, default=str).encode()).hexdigest())

    def exists(self) -> bool:
        return (self.path / "job.json").is_file()

    def begin(self, seed: int) -> int:
        """The run's seed: this one, or that of the run being resumed."""
        if not self.exists():
            with new_folder(self.path, secret=True) as folder:
                (folder / "job.json").write_text(json.dumps({"job": self.job, "seed": seed}))
        try:
            stored = json.loads((self.path / "job.json").read_bytes())
            if stored["job"] == self.job:
                return int(stored["seed"])
        except ValueError, KeyError, TypeError:
            pass
        raise InputError(
            f"{self.path} holds a run with another model, data or settings. "
            "Repeat that command to finish it, or choose other names."
        )

    def checkpoint(self, attempt: int = 0) -> Path:
        return self.path / f"attempt-{attempt}.pt"

    def forget_checkpoints(self) -> None:
        for checkpoint in self.path.glob("attempt-*.pt"):
            checkpoint.unlink()

    def remove(self) -> None:
        shutil.rmtree(self.path)
