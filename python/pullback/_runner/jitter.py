"""Rounding a result again, differently, to see what its rounding does further on."""

import math

import torch

from pullback._runner.operations import Tensor

_WORDS = {torch.float32: (torch.int32, 32), torch.float64: (torch.int64, 64)}
_SCRAMBLE = 0x4F1B_BCDC_BFA5_3E0B
"""An odd number whose bits, and whose upper half's, have no pattern."""


class Jitter:
    """Changes each number by a share of itself that is a hash of it, so equal ones stay equal."""

    seed = 0

    def __call__(self, size: float, x: Tensor) -> Tensor:
        """`size` is the standard deviation of the share."""
        word, bits = _WORDS[x.dtype]
        scramble, seed = _SCRAMBLE >> (64 - bits) | 1, self.seed >> (65 - bits)
        hashes = x.abs().view(word)
        for _ in range(2):
            hashes.bitwise_xor_(hashes >> bits // 2).bitwise_xor_(seed).mul_(scramble)
        # A uniform share within ±√3 has a standard deviation of 1.
        shares = hashes.to(x.dtype).mul_(size * math.sqrt(3) / 2 ** (bits - 1))
        return shares.add_(1).mul_(x)
