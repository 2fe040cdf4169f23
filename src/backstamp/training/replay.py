"""Record a network's passes as CUDA graphs. On small images, launching kernels is the slow part."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_WARM_UP_PASSES = 2


def is_replayable(module: nn.Module) -> bool:
    """Other people's layers may branch in Python, and a recording would keep one branch forever."""
    homes = {type(layer).__module__ for layer in module.modules()}
    return all(home.startswith(("torch.nn.", "backstamp.")) for home in homes)


class Replay:
    """`forward`, recorded at its first call. Gradients are set, where autograd would add them."""

    def __init__(self, module: nn.Module, forward: Callable[[Tensor], Tensor]) -> None:
        self._module, self._forward = module, forward
        self._inputs: Tensor | None = None

    def __call__(self, inputs: Tensor) -> Tensor:
        if self._inputs is None:
            self._inputs = inputs.clone()
            self._record(self._inputs)
        if inputs.shape != self._inputs.shape:  # An unreadable image was left out.
            return self._forward(inputs)
        self._inputs.copy_(inputs)
        self._forward_pass.replay()
        logits = self._logits.clone().requires_grad_()
        logits.register_hook(self._backward)
        return logits

    def _backward(self, slopes: Tensor) -> None:
        self._slopes.copy_(slopes)
        self._backward_pass.replay()
        for weight, gradient in self._gradients:
            weight.grad = gradient

    def _record(self, inputs: Tensor) -> None:
        stream = torch.cuda.Stream()
        self._forward_pass, self._backward_pass = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        self._warm_up(inputs, stream)
        with torch.cuda.graph(self._forward_pass, stream=stream):
            logits = self._forward(inputs)
        self._logits, self._slopes = logits.detach(), torch.empty_like(logits)
        with torch.cuda.graph(self._backward_pass, self._forward_pass.pool(), stream):
            logits.backward(self._slopes)
        self._gradients = [(weight, weight.grad) for weight in self._module.parameters()]
        self._module.zero_grad()

    def _warm_up(self, inputs: Tensor, stream: torch.cuda.Stream) -> None:
        """Libraries set themselves up on first use, which cannot be recorded."""
        buffers = [(buffer, buffer.clone()) for buffer in self._module.buffers()]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_PASSES):
                self._forward(inputs).sum().backward()
        torch.cuda.synchronize()
        self._module.zero_grad()
        for buffer, before in buffers:
            buffer.copy_(before)
