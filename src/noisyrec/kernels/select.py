"""Choosing the kernels for a device."""

import logging

import torch

from noisyrec.errors import UserError
from noisyrec.kernels.gpu import gpu_problem
from noisyrec.kernels.portable import Kernels

log = logging.getLogger(__name__)


def kernels_for(device: str, threads: int = 1) -> Kernels:
    if device == "cpu":
        return _for_cpu(threads)
    require_gpu()
    return Kernels(torch.device(device))


def require_gpu() -> None:
    if problem := gpu_problem():
        raise UserError(
            f"a GPU was asked for, but {problem}. "
            "To train on the CPU, drop `--profile profiles/gpu` and `device: cuda`."
        )


def _for_cpu(threads: int) -> Kernels:
    try:
        # Imported here, since a GPU host need not have numba.
        from noisyrec.kernels.cpu import CpuKernels
        from noisyrec.kernels.probe import check_compiler

        check_compiler()
    except Exception as error:  # numba promises nothing of its internals, nor of how they fail.
        log.debug("The traceback:", exc_info=True)
        cause = str(error).strip().partition("\n")[0]
        log.warning(
            f"the compiled kernels do not work with this numba ({type(error).__name__}: {cause}). "
            "Training uses the portable ones, which are slower and round differently. Install "
            "the versions of numba and llvmlite that envs/requirements.txt names."
        )
        torch.set_num_threads(1)  # With more, the result would depend on their number.
        torch.set_flush_denormal(True)
        return Kernels(torch.device("cpu"))
    return CpuKernels(threads)
