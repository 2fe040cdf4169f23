import copy

import pytest
import torch
from torch import nn

from backstamp.models.networks import NETWORKS
from backstamp.training.replay import Replay, is_replayable


class SometimesSkipped(nn.Module):
    def forward(self, inputs):
        return inputs if torch.rand(()) < 0.5 else 2 * inputs


def test_only_layers_that_are_known_not_to_branch_are_recorded():
    assert all(is_replayable(build(3, 10)) for build in NETWORKS.values())
    assert not is_replayable(nn.Sequential(nn.Linear(2, 2), SometimesSkipped()))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("frozen", [False, True])
def test_a_replayed_network_ends_as_an_ordinary_one_does(frozen):
    plain = NETWORKS["resnet8"](3, 10).cuda().double()
    plain.conv1.requires_grad_(not frozen)
    start, replayed = copy.deepcopy(plain), copy.deepcopy(plain)
    for network, forward in ((plain, plain), (replayed, Replay(replayed, replayed))):
        optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9)
        generator = torch.Generator().manual_seed(0)
        for size in (8, 8, 7, 8, 8):
            inputs = torch.randn(size, 3, 16, 16, generator=generator).cuda().double()
            optimizer.zero_grad()
            nn.functional.cross_entropy(forward(inputs), torch.arange(size).cuda()).backward()
            optimizer.step()
    torch.testing.assert_close(replayed.state_dict(), plain.state_dict())
    assert not replayed.fc.weight.equal(start.fc.weight)
