"""Downloads from NEMAR, through nemar-py.

Its `download` starts a large file again after a cut, and a file that fails its checksum stays
under its real name and fails for good. So this module uses its single-file transfer, which resumes.
"""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from eegadapt_cli import progress
from eegadapt_cli.datasets.builtin.files import Download, mne_folder
from eegadapt_cli.errors import EegadaptError, listed, require_extra

if TYPE_CHECKING:
    import httpx

URL = "https://data.nemar.org/"

DatasetFile = Any  # nemar-py's record of a manifest entry, which it does not export


def folder_of(dataset_key: str, nemar_id: str) -> Path:
    """Return the folder of a NEMAR dataset, where MOABB too would keep it."""
    return mne_folder(dataset_key) / "NEMAR" / nemar_id


def download(nemar_id: str, folder: Path, places: Mapping[str, Path]) -> Download:
    """Bring each path of the dataset's latest version to its place, unless it is there intact."""
    require_extra("nemar", "datasets", "Downloading this dataset")
    import httpx
    import nemar

    try:
        with redirect_stdout(sys.stderr):  # nemar-py prints its retries
            files = _entries(nemar_id, places)
            with progress.track(f"Checking {nemar_id}", len(files)) as advance:
                pending = []
                for file in files:
                    if not _intact(file, places[file.path]):
                        pending.append(file)
                    advance(1)
            if pending:
                _transfer(nemar_id, folder, pending, places)
    except (nemar.NemarError, httpx.HTTPError) as error:
        raise EegadaptError(
            f"Could not download {nemar_id} from NEMAR: {error}\n"
            "Run the command again to resume, or give `eegadapt prepare` a copy with --path."
        ) from error
    return Download(folder, list(places.values()), len(pending))


def _entries(nemar_id: str, paths: Mapping[str, Path]) -> list[DatasetFile]:
    import nemar

    with nemar.NEMARClient(data_url=URL, max_retries=2) as client:
        index = client.fetch_index(nemar_id)
        version = index.resolve_version()
        manifest = client.fetch_manifest(index, version)
    if absent := [path for path in paths if path not in manifest]:
        raise EegadaptError(
            f"NEMAR's {nemar_id} {version.version} has no {listed(absent, 3)}. "
            "Get the dataset another way, and give it to `eegadapt prepare` with --path."
        )
    return [manifest.file(path) for path in paths]


def _intact(file: DatasetFile, path: Path) -> bool:
    import nemar
    from nemar.errors import VerificationError

    if not path.is_file() or file.size not in (None, path.stat().st_size):
        return False
    try:  # with the right size on disk, this only checks the hash
        nemar.download_files([replace(file, path=path.name)], path.parent)
    except VerificationError:
        return False
    return True


def _transfer(
    nemar_id: str, folder: Path, files: list[DatasetFile], places: Mapping[str, Path]
) -> None:
    import httpx
    import nemar
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    # Two commands must not append to one partial file. The system frees this lock after a kill.
    with FileLock(folder / ".eegadapt.lock"):
        files = [file for file in files if not _intact(file, places[file.path])]
        total = sum(max((f.size or 0) - _received(places[f.path]), 0) for f in files)
        if total > (free := shutil.disk_usage(folder).free):
            raise EegadaptError(
                f"{nemar_id} needs {total / 1e9:.1f} GB in {folder}, where {free / 1e9:.1f} GB "
                "are free. Set MNE_DATA to a folder on a larger disk, or choose fewer --subjects."
            )
        with (
            progress.track(f"Downloading {nemar_id} ({total / 1e6:,.0f} MB)", total) as advance,
            httpx.Client(event_hooks={"response": [lambda got: _count(got, advance)]}) as client,
        ):
            for file in files:
                place = places[file.path]
                # Bytes kept from an earlier attempt may be the damage, so they get a second try.
                for _ in range(2):
                    result = nemar.download_one(file, _unverified(place), client=client)
                    if result.value == "ok":
                        _unverified(place).replace(place)
                        break
                    _unverified(place).unlink(missing_ok=True)
                else:
                    raise EegadaptError(
                        f"{file.path} arrived twice with another size or checksum than NEMAR "
                        "lists, so it was not kept. Run the command again later."
                    )


def _unverified(place: Path) -> Path:
    return place.with_name(f".{place.name}.unverified")


def _received(place: Path) -> int:
    """Return how much of a file an interrupted download left, which nemar-py goes on from."""
    partial = Path(f"{_unverified(place)}.part")
    return partial.stat().st_size if partial.exists() else 0


def _count(response: "httpx.Response", advance: progress.Advance) -> None:
    """Report the body's bytes as they arrive."""
    import httpx

    stream = cast(httpx.SyncByteStream, response.stream)

    class Counted(httpx.SyncByteStream):
        def __iter__(self) -> Iterator[bytes]:
            for chunk in stream:
                advance(len(chunk))
                yield chunk

        def close(self) -> None:
            stream.close()

    response.stream = Counted()
