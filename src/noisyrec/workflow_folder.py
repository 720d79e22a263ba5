"""Find the Snakefile, with its profiles and studies, and check that this system can run it."""

from importlib import import_module
from pathlib import Path

from noisyrec.errors import UserError


def require_unix() -> None:
    try:
        import_module("fcntl")
    except ImportError:
        raise UserError(
            "this needs file locks (fcntl), as Linux and macOS have them. On Windows, use WSL."
        ) from None


def workflow_folder() -> Path:
    """Return the Snakefile's folder: inside the package in a wheel, and the top in a checkout."""
    package = Path(__file__).parent
    return package / "bundle" if (package / "bundle").is_dir() else package.parents[1]


def default_config() -> Path:
    """Return the working folder's config.yaml, or else that of the first study."""
    own = Path("config.yaml")
    return own if own.exists() else workflow_folder() / own
