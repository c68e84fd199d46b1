"""Where the notebooks, runs and docs are, in a checkout or beside an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# In a wheel the notebooks are inside the package; in a checkout they are beside it.
CHECKOUT = None if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent


def home() -> Path:
    """The folder of `runs/` and `docs/`."""
    return CHECKOUT or Path.cwd()


def scratch_folder() -> Path:
    return home() / "runs" / "scratch"
