"""Choosing the kernels for a device, and saying why a GPU cannot run them."""

import logging
import re
import warnings

import torch

from noisyrec.errors import UserError
from noisyrec.kernels.portable import Kernels

# The first NVIDIA driver of each major version of CUDA.
DRIVERS = {12: 525, 13: 580}
# The pinned torch, and its builds for the oldest cards and drivers and for the newest. Versions
# from 2.15 on have none for the oldest, and those before 2.9 lack this one for the newest.
PINNED_TORCH = "2.13.0"
OLD_BUILD, NEW_BUILD = "cu126", "cu130"


def gpu_problem() -> str | None:
    """Run a kernel on the card, and return what is wrong and how to mend it, if anything.

    `torch.cuda.is_available()` would pass a card that the build has no code for.
    """
    if not (torch.version.cuda or torch.version.hip):
        return (
            f"torch {torch.__version__} is a build without CUDA. {_install(NEW_BUILD)} (with "
            f"{OLD_BUILD} for a V100, a P100 or a driver before {DRIVERS[13]})"
        )
    with warnings.catch_warnings(action="ignore"):  # They would say it again, at length.
        try:
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).sum().item()
        except Exception as error:  # Some of torch's own derive from nothing narrower.
            first_line = str(error).strip().partition("\n")[0].rstrip(".")
            return _driver_problem(first_line) or _card_problem() or _other_problem(first_line)
    return None


def _driver_problem(error: str) -> str | None:
    """Read an old driver's version from torch's message, since the driver hides the card."""
    found = re.search(r"too old \(found version (\d+)\)", error)
    if not (found and torch.version.cuda):
        return None
    major, rest = divmod(int(found[1]), 1000)
    needed = int(torch.version.cuda.partition(".")[0])
    update = f"to {DRIVERS[needed]} or later" if needed in DRIVERS else "to one for that version"
    other_build = f"{_install(OLD_BUILD)}, or update" if 12 <= major < needed else "Update"
    return (
        f"the driver supports CUDA {major}.{rest // 10}, and torch {torch.__version__} is built "
        f"for CUDA {torch.version.cuda}. {other_build} the driver {update}"
    )


def _card_problem() -> str | None:
    try:
        name, (major, minor) = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
    except Exception:
        return None
    built = [
        int(number) for number in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    ]
    # Code runs on the later cards of its own major version.
    if not built or any(10 * major <= code <= 10 * major + minor for code in built):
        return None
    if major < 5:
        remedy = "No current build has. Use a newer card"
    else:
        remedy = _install(OLD_BUILD if 10 * major + minor < min(built) else NEW_BUILD)
    return (
        f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, has no code for the "
        f"{name} (compute capability {major}.{minor}). {remedy}"
    )


def _other_problem(error: str) -> str:
    return (
        f"torch cannot run a kernel on a CUDA card: {error.partition('. ')[0]}. "
        "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
    )


def _install(build: str) -> str:
    return f"Install torch=={PINNED_TORCH}+{build} from PyTorch's own package index"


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
