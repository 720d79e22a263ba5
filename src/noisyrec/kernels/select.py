"""Choosing the kernels for a device."""

import torch

from noisyrec.errors import UserError
from noisyrec.kernels.portable import Kernels


def kernels_for(device: str, threads: int = 1) -> Kernels:
    if device == "cpu":
        from noisyrec.kernels.cpu import CpuKernels  # A GPU host need not have numba.

        return CpuKernels(threads)
    require_gpu()
    return Kernels(torch.device(device))


def require_gpu() -> None:
    if not torch.cuda.is_available():
        cause = "finds no CUDA card" if torch.version.cuda else "is a build without CUDA"
        raise UserError(
            f"a GPU was asked for, but torch {torch.__version__} {cause}. "
            "To train on the CPU, drop `--profile profiles/gpu` and `device: cuda`."
        )
