"""Print images a second: training_rate.py plain|ours ARCHITECTURE CIFAR.npz STEPS

Each loop gets a process of its own, because ours changes how the process allocates memory.
"""

import sys
import time

import numpy as np
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from backstamp.data.loading import Loader
from backstamp.data.opening import open_dataset
from backstamp.data.preprocessing import Preprocessing
from backstamp.models.architectures import build_classifier
from backstamp.training.loop import Schedule, run
from backstamp.training.scratch import scratch_course
from backstamp.training.team import Team

BATCH, ON_GPU = 128, torch.cuda.is_available()
WARM_UP = 30 if ON_GPU else 2
PREPROCESSING = Preprocessing(height=32, width=32, mean=(0.47,), std=(0.25,))


class Cifar(Dataset):
    def __init__(self, path):
        arrays = np.load(path)
        self.images, self.labels = arrays["x_train"], arrays["y_train"]
        self.transform = transforms.Compose(
            [
                transforms.ToPILImage(),
                transforms.RandomCrop(32, padding=4),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(0.47, 0.25),
            ]
        )

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.transform(self.images[index]), int(self.labels[index])


def plain(model, path, steps, tick):
    """The usual loop: fp32 on a processor, and plain mixed precision on a GPU."""
    device = Team().device
    network = model.network.to(device).train()
    optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9, weight_decay=5e-4)
    loader = DataLoader(Cifar(path), BATCH, shuffle=True, num_workers=8 * ON_GPU, pin_memory=ON_GPU)
    for _, (images, labels) in zip(range(steps), loader, strict=False):
        with torch.autocast(device.type, torch.bfloat16, enabled=ON_GPU):
            logits = network(images.to(device, non_blocking=True))
            loss = F.cross_entropy(logits, labels.to(device, non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        tick()


def ours(model, path, steps, tick):
    loader, team = Loader(open_dataset(path).train, PREPROCESSING), Team()
    course = scratch_course(loader, None, steps, BATCH, flips=True, seed=0, team=team)
    run(model.module, course, Schedule(steps, 0.1), team, progress=tick)


def main(loop, architecture, path, steps):
    ticks, last = [], WARM_UP + int(steps)

    def tick(*_):
        if ON_GPU and len(ticks) + 1 in (WARM_UP, last):
            torch.cuda.synchronize()
        ticks.append(time.perf_counter())

    model = build_classifier(architecture, 10, PREPROCESSING)
    {"plain": plain, "ours": ours}[loop](model, path, last, tick)
    print(BATCH * int(steps) / (ticks[-1] - ticks[WARM_UP - 1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
