"""Time every feature through the command line and through Python, beside its peers.

Run it on a quiet machine, after main_job.py has left its marked models in WORK.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import originals
import torch
from harness import MESSAGE, Bench, print_table, timed

import backstamp
from backstamp import rdh
from backstamp.data.fitting import normalise
from backstamp.data.images import read_image, write_image

HERE = Path(__file__).parent
CLI = (sys.executable, "-m", "backstamp")
BARE_ONNX = """
import os, sys; os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime
session, images = onnxruntime.InferenceSession(sys.argv[1]), numpy.load(sys.argv[2])
for start in range(0, len(images), 32):
    session.run(None, {"images": images[start : start + 32]})
"""


def best(command, runs=3):
    """The quickest of some runs. NEW in the command stands for a path that does not exist yet."""
    found = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            words = [str(word).replace("NEW", f"{folder}/new") for word in command]
            found.append(timed(words, stderr=subprocess.DEVNULL))
        if found[-1]["code"] not in (0, 1):
            raise SystemExit(f"{words} ended with {found[-1]['code']}")
    return min(found, key=lambda run: run["seconds"])


def in_python(call, runs=2):
    times = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            call(Path(folder, "new"))
            times.append(time.perf_counter() - start)
    return min(times)


@cache
def onnx_case(work, name):
    """The mark, the ONNX file and the owner of a finished run."""
    folder = work / name
    if not (folder / "marked.onnx").exists():
        backstamp.export_onnx(backstamp.load_classifier(folder / "marked"), folder / "marked.onnx")
    return folder / "model.mark", folder / "marked.onnx", folder / "owner.key.pub"


def cases(bench):
    bench.protect("cifar10-key0", *originals.cifar10(bench))
    bench.protect("kind-unlabelled", *originals.stock_resnet18(bench))
    names = {"32 px": "cifar10-key0", "224 px": "kind-unlabelled"}
    return {size: onnx_case(bench.work, name) for size, name in names.items()}


def start_up(bench):
    numpy, mark = best([sys.executable, "-c", "import numpy"], 7), cases(bench)["32 px"][0]
    commands = {
        "--help": ["--help"],
        "keygen": ["keygen", "NEW"],
        "inspect MARK": ["inspect", mark],
    }
    runs = {"import numpy": numpy} | {
        name: best([*CLI, *words], 7) for name, words in commands.items()
    }
    rows = [
        (n, f"{r['seconds']:.3f}", f"{r['seconds'] / numpy['seconds']:.1f}x", f"{r['peak_mb']:.0f}")
        for n, r in runs.items()
    ]
    print_table(("Start-up", "Seconds", "Ratio", "Peak MB"), rows)


def verify_onnx(bench):
    rows = []
    for size, (mark, onnx, owner) in cases(bench).items():
        opened, tensor = backstamp.open_mark(mark), bench.work / "queries.npy"
        images = normalise(
            np.concatenate([opened.triggers, opened.calibration]), opened.statement.preprocessing
        )
        np.save(tensor, np.ascontiguousarray(images.transpose(0, 3, 1, 2)))
        runs = 9 if size == "32 px" else 3
        bare = best([sys.executable, "-c", BARE_ONNX, onnx, tensor], runs)
        ours = best([*CLI, "verify", mark, onnx, "--owner", owner], runs)
        times = (bare["seconds"], ours["seconds"], ours["seconds"] - bare["seconds"])
        rows.append(
            (
                f"{size}, {len(images)} queries",
                *(f"{t:.2f}" for t in times),
                f"{ours['peak_mb']:.0f}",
            )
        )
    print_table(("verify on ONNX", "Bare onnxruntime", "Whole command", "More", "Peak MB"), rows)


def features(bench):
    rows = []
    for size, (mark, onnx, owner) in cases(bench).items():
        evidence, image, stego = (
            mark.with_name(n) for n in ("evidence.json", "image.png", "stego.png")
        )
        if not stego.exists():
            backstamp.verify(mark, onnx, owner=owner).save(evidence)
            write_image(image, backstamp.open_mark(mark).carriers[0])
            write_image(stego, rdh.hide(read_image(image), MESSAGE.encode()))
        rows += [
            (
                f"{name}, {size}",
                f"{run['seconds']:.2f}",
                f"{in_python(call, 1):.3f}",
                f"{run['peak_mb']:.0f}",
            )
            for name, (words, call) in feature_calls(mark, owner, evidence, image, stego).items()
            for run in [best([*CLI, *words], 1)]
        ]
    print_table(("Feature", "Command, s", "Python, s", "Peak MB"), rows)


def feature_calls(mark, owner, evidence, image, stego):
    def report(new):
        opened = backstamp.open_mark(mark, owner)
        backstamp.write_report(backstamp.audit(evidence, opened, owner=owner), opened, new)

    audit = ["audit", evidence, mark, "--owner", owner]
    return {
        "audit": (audit, lambda _: backstamp.audit(evidence, mark, owner=owner)),
        "audit --report": ([*audit, "--report", "NEW.html"], report),
        "restore": (["restore", mark, "--out", "NEW"], partial(backstamp.restore, mark)),
        "queries": (
            ["queries", mark, "--owner", owner, "--out", "NEW"],
            partial(backstamp.write_queries, mark, owner=owner),
        ),
        "hide": (
            ["hide", image, "--message", MESSAGE, "--out", "NEW.png"],
            lambda new: write_image(
                new.with_suffix(".png"), rdh.hide(read_image(image), MESSAGE.encode())
            ),
        ),
        "reveal": (["reveal", stego], lambda _: rdh.reveal(read_image(stego))),
    }


def rate(bench, loop, architecture, steps):
    script, data = HERE / "training_rate.py", bench.data / "cifar10.npz"
    command = [sys.executable, script, loop, architecture, data, str(steps)]
    return float(subprocess.check_output(command))


def training(bench):
    steps = 350 if torch.cuda.is_available() else 20
    plain, ours = (rate(bench, loop, "resnet18", steps) for loop in ("plain", "ours"))
    row = ("ResNet-18, images a second", f"{plain:.0f}", f"{ours:.0f}", f"{ours / plain:.1f}x")
    print_table(("Training", "Plain loop", "Ours", "Ratio"), [row])


def owner_key(work):
    if not (key := work / "speed.key").exists():
        backstamp.keygen(key)
    return key


def timed_protect(bench, data, *options):
    original, key = originals.cifar10(bench)[0], owner_key(bench.work)
    places = ("--key", key, "--message", MESSAGE, "--mark", "NEW.mark", "--out", "NEW")
    return best([*CLI, "protect", original, "--data", data, *places, *options], 1)


def protect(bench):
    epoch = 50_000 / rate(bench, "plain", "cnn7", 60)
    run = timed_protect(bench, bench.data / "cifar10.npz")
    row = (
        f"{epoch:.0f}",
        f"{run['seconds']:.0f}",
        f"{run['seconds'] / epoch:.2f}",
        f"{run['peak_mb']:.0f}",
    )
    print_table(("Plain epoch, s", "protect, s", "Epochs", "Peak MB"), [row])


def scaling(bench):
    arrays, key = dict(np.load(bench.data / "cifar10.npz")), owner_key(bench.work)
    images, labels = arrays["x_train"], arrays["y_train"]
    photo = read_image(sorted(bench.data.glob("flowers/val/*/*.jpg"))[0])

    def create(count, triggers):
        data = (images[:count], labels[:count])
        return lambda new: backstamp.create(data, key=key, message=MESSAGE, triggers=triggers).save(
            new
        )

    def verify(triggers):
        if not (path := bench.work / f"scaling-{triggers}.mark").exists():
            create(len(images), triggers)(path)
        return lambda _: backstamp.verify(path, lambda _: np.arange(10.0), owner=f"{key}.pub")

    def round_trips(tiles, lengths):
        tiled = np.tile(photo, (4 * tiles, 4, 1))
        return lambda _: [rdh.reveal(rdh.hide(tiled, bytes(n))) for n in lengths]

    # The codec's window doubles in steps, so one payload alone would show where a step falls.
    lengths = np.arange(500, 1501, 250)
    jobs = {
        "create, 5,000 and 50,000 images": lambda n: create(5000 * n, 300),
        "create, 300 and 3,000 triggers": lambda n: create(len(images), 300 * n),
        "verify, the same marks": lambda n: verify(300 * n),
        "hide and reveal, 10x the pixels": lambda n: round_trips(n, lengths),
        "the same, with 10x the payload too": lambda n: round_trips(n, n * lengths),
    }
    times = {name: [in_python(job(n), 3) for n in (1, 10)] for name, job in jobs.items()}
    rows = [(name, f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}x") for name, (a, b) in times.items()]
    print_table(("Scaling", "1x, s", "10x, s", "Ratio"), rows)


def memory(bench):
    """`protect` on folders of 5,000 and of 50,000 image files, with the same number of triggers."""
    arrays, rows = dict(np.load(bench.data / "cifar10.npz")), []
    for count in (5000, 50_000):
        root = Path(tempfile.mkdtemp(dir=bench.work))
        for split, most in (("train", count), ("test", count // 10)):
            for index, label in enumerate(arrays[f"y_{split}"][:most]):
                file = root / split / arrays["classes"][label] / f"{index}.npy"
                file.parent.mkdir(parents=True, exist_ok=True)
                np.save(file, arrays[f"x_{split}"][index])
        run = timed_protect(bench, root, "--triggers", 200)
        rows.append((count, f"{run['seconds']:.0f}", f"{run['peak_mb']:.0f}"))
        shutil.rmtree(root)
    print_table(("Images", "protect, s", "Peak MB"), rows)


def codecs(bench):
    images = ("--small", bench.data / "cifar10.npz", "--large", bench.data / "six")
    subprocess.run([sys.executable, HERE / "codecs.py", "speed", *images], check=True)


def api(_bench):
    subprocess.run([sys.executable, HERE / "suspects.py"], check=True)


if __name__ == "__main__":
    parts = (start_up, verify_onnx, features, codecs, api, training, protect, scaling, memory)
    chosen = Bench.from_arguments(__doc__, [part.__name__ for part in parts])
    for part in parts:
        if part.__name__ in chosen.parts:
            part(chosen)
