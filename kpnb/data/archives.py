"""MetaKP's released archives: found in `KPNB_DATA`, or downloaded once and checked."""

import hashlib
import http.client
import os
import shutil
import urllib.request
from pathlib import Path

from platformdirs import user_cache_path

from kpnb.errors import InputError, first_line
from kpnb.progress import say
from kpnb.storage import replacing, reserved

URL = (
    "https://raw.githubusercontent.com/uclanlp/MetaKP/125f99c2b4125a6af72a353f301629049104f2dc"
    "/data/final_with_neg/{name}/{name}.tar.gz"
)
BLOB_IDS = {
    "kpbiomed": "c47c5d7fd91928cd141c63255b8b293f6f6f91e4",
    "duc2001": "244baa677704cdd4af0e90ce92154f23552eec1f",
    "kptimes": "a1f3b37e2807f2d8e3858a7723bdc97675edd521",
    "pubmed": "d992b19c6c2ab87f3a3b48b5302cc74209d32cae",
}


def blob_id(path: Path) -> str:
    """Git's hash of a file, which is what the publisher's repository pins."""
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def archive(name: str) -> Path:
    relative = Path("metakp", f"{name}.tar.gz")
    cached = user_cache_path("kpnb") / relative
    own = [Path(folder).expanduser() / relative for folder in [os.getenv("KPNB_DATA")] if folder]
    for path in [*own, cached]:
        if path.is_file():
            if blob_id(path) != BLOB_IDS[name]:
                raise InputError(
                    f"{path} is not the released {name} archive. Delete or replace it."
                )
            return path
    url = URL.format(name=name)
    say(f"Downloading {name} to {cached}.")
    try:
        with reserved(cached), replacing(cached) as scratch:
            with urllib.request.urlopen(url, timeout=30) as reply, scratch.open("wb") as file:
                shutil.copyfileobj(reply, file)
            if blob_id(scratch) != BLOB_IDS[name]:
                raise OSError("the file arrived cut off or altered")
    except (OSError, http.client.HTTPException) as error:
        raise InputError(
            f"Cannot download {name}: {first_line(error)}. "
            f"Save {url} as {[*own, cached][0].absolute()}."
        ) from error
    return cached
