"""Download one raw file."""

import time
from dataclasses import dataclass
from pathlib import Path

from listlab import storage
from listlab.errors import UserError
from listlab.logs import logger

ATTEMPTS = 3
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Download:
    address: str
    sha256: str | None


def fetch(download: Download, path: Path, pause_seconds: float = 1.0) -> None:
    """`path` appears only once it is whole and checked. A file that is already there stays."""
    import pooch
    import requests

    address, sha256 = download.address, download.sha256
    for attempt in range(1, ATTEMPTS + 1):
        if path.exists():
            return
        logger.info("downloading %s", address)
        try:
            with storage.atomic(path) as partial:
                pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(address, str(partial), None)
                if sha256 and pooch.file_hash(partial) != sha256:
                    raise OSError("its checksum is wrong")
        except OSError as error:
            if attempt == ATTEMPTS:
                offline = isinstance(error, requests.ConnectionError)
                raise UserError(
                    f"{path.name} could not be downloaded ({'no connection' if offline else error}"
                    f"); fetch it from {address} and put it at {path.absolute()}."
                ) from None
            time.sleep(pause_seconds * attempt)
