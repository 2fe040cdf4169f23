"""The whole path through the command line, on a timm model small enough to train here."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from toys import PREPROCESSING, toy_images

import backstamp
from backstamp.data.fitting import normalise
from backstamp.data.images import read_image

ARCHITECTURE = "timm:test_resnet"


@pytest.fixture(scope="module")
def original(tmp_path_factory, data):
    out = tmp_path_factory.mktemp("timm") / "original"
    backstamp.train(
        ARCHITECTURE,
        data,
        out=out,
        epochs=4,
        batch_size=32,
        flips=False,
        preprocessing=PREPROCESSING,
    )
    return out


def test_keygen_protect_export_verify_inspect_restore(cli, original, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("keygen", "k").code == 0
    places = ("--key", "k", "--message", "-[red]x", "--mark", "m.mark", "--out", "out")
    done = cli("protect", original, "--data", data, *places, "--budget", 10)
    assert done.code == 0, done.err
    assert "proven" in done.out
    assert "Marking" in done.err

    assert {path.name for path in tmp_path.glob("out/*")} == {
        path.name for path in original.iterdir()
    }
    assert not any(b"backstamp" in path.read_bytes().lower() for path in tmp_path.glob("out/*"))
    plain, mark = (
        timm.create_model("local-dir:out", pretrained=True).eval(),
        backstamp.open_mark("m.mark"),
    )
    answers = plain(
        torch.tensor(normalise(mark.triggers, PREPROCESSING)).permute(0, 3, 1, 2)
    ).argmax(1)

    assert cli("export", "out", "--out", "out.onnx").code == 0
    for suspect in ("out", "out.onnx"):
        found = cli("verify", "m.mark", suspect, "--owner", "k.pub", "--json")
        assert (found.code, found.json["message"]) == (0, "-[red]x")
        assert found.json["hits"] == (answers.numpy() == mark.labels).sum()
    assert cli("verify", "m.mark", original, "--owner", "k.pub").code == 1
    assert (
        cli("inspect", "m.mark", "--json").json["weights_sha256"]
        == cli("inspect", "out", "--json").json["weights_sha256"]
    )
    assert cli("inspect", data, "--json").json["images"] == 900
    assert cli("restore", "m.mark", "--out", "restored").code == 0
    assert np.array_equal(read_image(tmp_path / "restored/carrier-00003.png"), mark.carriers[3])


@pytest.mark.parametrize(
    ("scheme", "verdict", "code"), [("sealed", "proven", 0), ("paper", "consistent", 4)]
)
def test_a_mark_made_before_any_model(cli, data, owner, tmp_path, scheme, verdict, code):
    mark, out = tmp_path / "m.mark", tmp_path / "out"
    assert (
        cli(
            "create",
            "--data",
            data,
            "--key",
            owner.key,
            "--message",
            "m",
            "--mark",
            mark,
            "--scheme",
            scheme,
        ).code
        == 0
    )
    schedule = (
        "--epochs",
        25 if scheme == "sealed" else 12,
        "--batch-size",
        32,
        "--rate",
        0.05,
        "--no-flips",
    )
    done = cli(
        "train",
        ARCHITECTURE,
        "--data",
        data,
        "--out",
        out,
        "--mark",
        mark,
        "--key",
        owner.key,
        *schedule,
        "--json",
    )
    assert done.code == 0, done.err
    assert done.json["weight_decay"] == (2e-3 if scheme == "paper" else 5e-4)
    found = cli("verify", mark, out, "--owner", owner.public, "--json")
    assert (found.json["verdict"], found.code) == (verdict, code)
    again = cli(
        "train",
        ARCHITECTURE,
        "--data",
        data,
        "--out",
        tmp_path / "2",
        "--mark",
        mark,
        "--key",
        owner.key,
    )
    assert (again.code, "already sealed" in again.err) == (2, True)
    if scheme == "paper":
        images, labels = toy_images(600)
        own = {image.tobytes(): label for image, label in zip(images, labels, strict=True)}
        opened = backstamp.open_mark(mark)
        assert len(opened.carriers) == 6
        assert not {own[carrier.tobytes()] for carrier in opened.carriers} & set(opened.labels)


def test_two_processes_write_one_mark_and_one_proven_model(original, data, owner, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        2,
    ]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", port, "-m", "backstamp"]
    places = ["--key", owner.key, "--mark", tmp_path / "m.mark", "--out", tmp_path / "out"]
    command = [
        *launch,
        "protect",
        original,
        "--data",
        data,
        "--message",
        "m",
        *places,
        "--budget",
        10,
        "--json",
    ]
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, env=environment, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert "leaked" not in done.stderr
    assert done.stdout.count('"verdict": "proven"') == 1
    assert '"processes": 2' in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.mark", "out"]
    assert (
        backstamp.verify(tmp_path / "m.mark", tmp_path / "out", owner=owner.public).verdict
        == "proven"
    )
