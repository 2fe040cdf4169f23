"""Quality and speed of the codecs, beside crmark and stegano where those can be imported.

    python benchmarks/codecs.py quality --small cifar10.npz --large SIX KODAK
    python benchmarks/codecs.py speed --small cifar10.npz --large SIX

`--small` is an .npz file with 32x32x3 images in `x_test`. Each `--large` is a folder of photos.
"""

import argparse
import importlib
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from backstamp import rdh
from backstamp.data.images import read_image

VERIFY = """
import sys, numpy, backstamp.rdh as rdh
stegos = numpy.load(sys.argv[1])
payloads, images = rdh.reveal_many(stegos)
assert numpy.array_equal(rdh.hide_many(images, payloads), stegos)
"""


def photos(folder):
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".png", ".bmp"))
    return {path.stem: read_image(path) for path in paths}


def psnrs(codec, images, size):
    """The PSNR of each image that holds a random payload of that size and gives it back."""
    generator, found = np.random.default_rng(0), []
    for start in range(0, len(images), 64):
        batch = images[start : start + 64]
        payloads = [generator.bytes(size) for _ in batch]
        held = [
            job
            for job in zip(batch, payloads, codec.embed(batch, payloads), strict=True)
            if job[2] is not None
        ]
        if held:
            originals, payloads, stegos = zip(*held, strict=True)
            revealed, restored = rdh.reveal_many(np.stack(stegos), codec)
            assert revealed == list(payloads) and np.array_equal(restored, originals)
            found += map(rdh.psnr, originals, stegos, strict=True)
    return found


def summary(found, tried):
    mean = f"{statistics.mean(found):.2f} dB" if found else "-"
    return f"{mean}, {tried - len(found)} of {tried} refused"


def quality(small, large):
    for name, codec in rdh.CODECS.items():
        for size in (32, 64, 128):
            print(
                f"{name}, small, {8 * size} bits: {summary(psnrs(codec, small, size), len(small))}"
            )
        for folder, images in large.items():
            found = {key: psnrs(codec, image[None], 1250) for key, image in images.items()}
            fitted = {key: values[0] for key, values in found.items() if values}
            print(f"{name}, {folder}, 10,000 bits: {summary(list(fitted.values()), len(images))}")
            if name == rdh.DEFAULT_CODEC:
                print("  " + ", ".join(f"{key} {value:.2f}" for key, value in fitted.items()))


def backstamp_pair(codec, image, payload):
    stego = rdh.hide(image, payload, codec)
    return partial(rdh.hide, image, payload, codec), partial(rdh.reveal, stego, codec)


def crmark_pair(image, payload):
    peer = importlib.import_module("crmark.compressor.rdh").RDH(img_size=image.shape)
    bits = np.unpackbits(np.frombuffer(payload, np.uint8)).tolist()
    fitted, stego = peer.embed(image.copy(), list(bits))
    if not fitted:
        raise ValueError("the payload does not fit")
    return lambda: peer.embed(image.copy(), list(bits)), lambda: peer.extract(stego.copy())


def stegano_pair(image, payload):
    peer = importlib.import_module("stegano.rdh")
    picture, text = Image.fromarray(image.squeeze()), payload.decode()
    stego = peer.hide(picture.copy(), text)
    return lambda: peer.hide(picture.copy(), text), lambda: peer.reveal(stego.copy())


def milliseconds(call):
    """The median of as many calls as fit in a tenth of a second."""
    times = []
    while sum(times) < 0.1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def race(codec, peer_name, peer, images, payload, wanted):
    """Time both on the first images in which both can hide the payload."""
    ours, timings = partial(backstamp_pair, codec), []
    for image in images:
        try:
            calls = ours(image, payload)
            calls += peer(image, payload) if peer else ()
        except ImportError as error:
            print(f"{peer_name} is left out: {error}")
            return race(codec, peer_name, None, images, payload, wanted)
        except rdh.CapacityError, ValueError:
            continue
        timings.append([milliseconds(call) for call in calls])
        if len(timings) == wanted:
            break
    label = f"{codec}, {'x'.join(map(str, images[0].shape))}, {len(payload)} bytes"
    if not timings:
        return print(f"{label}: no image holds the payload for both")
    hide, reveal, *theirs = np.median(timings, axis=0)
    line = f"{label}, {len(timings)} images: hide {hide:.2f} ms, reveal {reveal:.2f} ms"
    if theirs:
        line += f"; {peer_name} {theirs[0]:.2f} ms ({theirs[0] / hide:.1f}x)"
        line += f", {theirs[1]:.2f} ms ({theirs[1] / reveal:.1f}x)"
    return print(line)


def fresh_process(images):
    """What `verify` asks of the codec, imports included."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stegos.npy")
        np.save(path, rdh.hide_many(images, [bytes(50)] * len(images)))
        command = partial(subprocess.run, [sys.executable, "-c", VERIFY, path], check=True)
        seconds = statistics.median(milliseconds(command) for _ in range(3)) / 1000
    print(f"reveal_many then hide_many, new process, {images.shape}: {seconds:.2f} s")


def speed(small, large):
    first = list(next(iter(large.values())).values())
    for images, size, wanted in ((small[:500], 32, 5), (first, 256, 2)):
        race("prediction-error", "crmark", crmark_pair, images, b"a" * size, wanted)
        race("histogram-shifting", "stegano", stegano_pair, images, b"a" * size, wanted)
    race("prediction-error", "crmark", crmark_pair, first, b"a" * 1250, 2)
    fresh_process(small[:1000])
    enlarged = [Image.fromarray(image).resize((224, 224)) for image in small[:300]]
    fresh_process(np.stack(enlarged))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["quality", "speed"])
    parser.add_argument("--small", type=Path, required=True)
    parser.add_argument("--large", type=Path, nargs="+", required=True)
    parser.add_argument("--count", type=int, default=10_000, help="how many small images to use")
    arguments = parser.parse_args()
    small = np.load(arguments.small)["x_test"][: arguments.count]
    large = {folder.name: photos(folder) for folder in arguments.large}
    {"quality": quality, "speed": speed}[arguments.part](small, large)


if __name__ == "__main__":
    main()
