"""Training into a folder: a killed run resumes, a whole one is left alone, another is refused."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from kpnb.errors import InputError
from kpnb.hardware import choose_device
from kpnb.progress import say
from kpnb.storage import differences, parse_record, reserved, write_json
from kpnb.training.record import RECORD, read_record
from kpnb.training.state import History

RECIPE, STATE = "training.json", "training.safetensors"


def train_into(
    folder: Path, recipe: dict[str, Any], train: Callable[[Accelerator, Path], History]
) -> History:
    """`train` gets the path for its state, and saves the checkpoint in the main process.

    `recipe` is the checkpoint's `settings` and `data` in one mapping.
    """
    accelerator = Accelerator(cpu=choose_device("auto").type == "cpu")
    main = accelerator.is_main_process
    with reserved(folder) if main else nullcontext():
        if _finished(folder, recipe):
            say(f"{folder} is already trained.")
            history = History(**read_record(folder)["history"])
        else:
            with _under_way(folder, recipe) if main else nullcontext():
                history = train(accelerator, folder / STATE)
        accelerator.wait_for_everyone()
    return history


@contextmanager
def _under_way(folder: Path, recipe: dict[str, Any]) -> Iterator[None]:
    """The recipe stays as long as there is a state to resume, so a refusal leaves nothing."""
    new = not folder.exists()
    write_json(folder / RECIPE, {"format": 1, "recipe": recipe})
    try:
        yield
        (folder / STATE).unlink()
    finally:
        if not (folder / STATE).exists():
            (folder / RECIPE).unlink()
        if new and not any(folder.iterdir()):
            folder.rmdir()


def _finished(folder: Path, recipe: dict[str, Any]) -> bool:
    """Refuse a folder that holds anything but this very run."""
    finished, stored = (folder / RECORD).exists(), {}
    if finished:
        record = read_record(folder)
        stored = record["settings"] | record["data"]
    elif (folder / STATE).exists():
        stored = parse_record((folder / RECIPE).read_bytes(), folder / RECIPE, 1)["recipe"]
    elif folder.is_file() or any(not p.name.startswith((".", RECIPE)) for p in folder.glob("*")):
        raise InputError(f"{folder} holds other files. Train into a new or empty folder.")
    idle = {"pass_size": None}  # it changes no result, and a run may have died for memory
    if stored and (changed := differences(stored | idle, recipe | idle)):
        raise InputError(f"{folder} holds a run with other {changed}. Choose another folder.")
    return finished
