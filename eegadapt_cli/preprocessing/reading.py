"""Opening a recording: its channels are resolved, its samples checked and its unit found."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.errors import EegadaptError, error_context, listed
from eegadapt_cli.io import formats, units
from eegadapt_cli.io.annotations import (
    PAUSE,
    Annotation,
    bids_annotations,
    events_and_gaps,
    gap_duration,
    is_seam,
    read_annotations,
    without_slips,
)
from eegadapt_cli.io.description import Description
from eegadapt_cli.io.epoch_files import RawEpochs
from eegadapt_cli.io.epochs import facts_of
from eegadapt_cli.io.event_files import read_event_file
from eegadapt_cli.io.files import parts
from eegadapt_cli.io.limits import MAX_CHANNELS
from eegadapt_cli.io.sidecars import sidecars
from eegadapt_cli.io.triggers import read_pauses, read_triggers
from eegadapt_cli.montage.cap import Cap, Montage, canonical
from eegadapt_cli.montage.positions import load_montage
from eegadapt_cli.montage.renaming import check_found
from eegadapt_cli.montage.resolve import layout
from eegadapt_cli.names import split_list
from eegadapt_cli.preprocessing.bad_channels import bad_channels
from eegadapt_cli.preprocessing.channels import resolve_channels
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.describing import meant_labels, read_described
from eegadapt_cli.preprocessing.quality import (
    FLAT,
    MISSING,
    Read,
    between,
    merged,
    scan,
    unusable_channels,
)
from eegadapt_cli.preprocessing.recording import OpenRecording, Resolution
from eegadapt_cli.preprocessing.reference import is_reference, zero_rows
from eegadapt_cli.preprocessing.samples import gains_of, rate_and_length, sample_reader
from eegadapt_cli.preprocessing.signal_kind import signal_kind, without_channels
from eegadapt_cli.preprocessing.spectra import Spectra, sample_spectra

_LARGE = 100e-6  # volts


def open_recording(
    source: str | os.PathLike[str] | BaseRaw,
    *,
    montage: Montage | None = None,
    channels: Sequence[str] | None = None,
    unit: str | None = None,
    described: Description | None = None,
    trained: Preprocessing | None = None,
    name: str | None = None,
    epoch: int | None = None,
    event_column: str | None = None,
    events_file: Path | None = None,
    asked: Collection[str] | None = None,
    hold: int = 0,
    screen: bool = False,
) -> OpenRecording:
    """Open a file with its BIDS sidecars, or an MNE Raw, which is never changed.

    Parameters
    ----------
    source : path or mne.io.Raw
        The recording.
    montage : Montage, optional
        Positions that replace the recording's own.
    channels : list of str, optional
        The only channels to use, in any spelling.
    unit : str, optional
        The unit of the stored numbers: a key of `units.VOLTS`, or "auto".
    described : Description, optional
        The names and rate of a plain file, and labels to rename.
    trained : Preprocessing, optional
        A training set's options. One stands in for an absent option if it suits this recording:
        its unit if the file's own is implausible, its montage if the numbered labels are the same,
        and its channels if most are there and it is not another net.
    name : str, optional
        What messages call the recording. By default its file name.
    epoch : int, optional
        The samples in each epoch, if the recording is epochs end to end.
    event_column : str, optional
        The column of a BIDS events.tsv that names the events.
    events_file : Path, optional
        A file whose events replace the recording's own.
    asked : list of str, optional
        The events that give labels, by default all. None of them marks bad signal.
    hold : int
        A signal of up to this many bytes is decoded only once.
    screen : bool
        Also leave out channels that are noisy, disconnected or bridged.
    """
    told = described or Description(), (trained and trained.described) or Description()
    notes: list[str] = []
    if isinstance(source, BaseRaw):
        path, raw, omitted, beside = None, source, 0, {}
    else:
        path = Path(source).expanduser()
        parts(path)  # refuses one that does not exist
        raw, omitted, notes = read_described(path, *told)
        beside = sidecars(path)
    name, labels = name or (path.name if path else "raw"), raw.ch_names
    annotations, outside = read_annotations(raw, path, omitted)
    events, gaps = events_and_gaps(annotations, asked)
    if table := events_file or beside.get("events.tsv"):
        given = (
            read_event_file(table, raw, path, event_column)
            if events_file
            else bids_annotations(table, event_column, raw.duration)
        )
        events, more = events_and_gaps(given, asked)
        events, gaps, outside = without_slips(table, events, asked), gaps + more, 0
    if isinstance(raw, RawEpochs):
        epoch = raw.epoch

    with error_context(name):
        (meant, renamed), remarks = meant_labels(labels, *told)
        scalp, reasons, types, origin, unused = resolve_channels(
            raw, beside, meant, montage, channels, trained
        )
        notes += [*remarks, *unused]
        order = sorted(scalp, key=lambda label: canonical(scalp[label]))
        rows = _usable_rows(order, reasons)

        signal = formats.at_own_rate(raw, path, order)
        sfreq, n_times = rate_and_length(signal)
        picks = [signal.ch_names.index(label) for label in order]
        read, without_offsets = sample_reader(name, path, signal, picks, hold)
        gains, corrections = gains_of(signal, path, picks)
        quality = scan(without_offsets, len(order), n_times, sfreq)
        zeros = zero_rows(quality, read, rows, n_times)
        quality = replace(quality, amplitude=quality.amplitude * corrections)
        reasons |= {
            order[row]: why for row, why in unusable_channels(quality, rows, n_times).items()
        }
        rows = _usable_rows(order, reasons)
        gaps += [] if epoch else read_pauses(raw, types)

    @cache
    def unusable(*rows: int) -> dict[str, np.ndarray]:
        return {
            MISSING: merged(quality.missing[row] for row in rows),
            FLAT: merged(quality.flat[row] for row in rows if row not in zeros),
            "a marked gap": _gaps(gaps, {order[row] for row in rows}, sfreq, n_times, epoch),
        }

    def reader(rows: list[int]) -> Read:
        return read if len(rows) == len(order) else lambda start, stop: read(start, stop)[rows]

    def spectra_of(rows: list[int]) -> Spectra | None:
        stretches = between(unusable(*rows).values(), n_times)
        amplitude = float(np.median(quality.amplitude[rows]))
        return sample_spectra(reader(rows), stretches, sfreq, corrections[rows], amplitude)

    spectra, faults = spectra_of(rows), {}
    if screen and spectra and not without_channels(spectra):
        found = bad_channels(spectra, [scalp[order[row]] for row in rows])
        faults = {order[rows[index]]: why for index, why in sorted(found.items())}
    if faults:  # all that follows is as if they had been marked bad
        reasons |= faults
        rows = _usable_rows(order, reasons)
        spectra = spectra_of(rows)
    looks_like = signal_kind(spectra) if spectra else None

    scale, problem, fallback = np.ones(len(order)), None, trained.unit if trained else None
    try:
        scale[rows] = units.to_volts(quality.amplitude[rows], gains[rows], unit, fallback)
    except units.WrongUnit as error:
        problem = str(error)
    if unit in (None, "auto") and np.abs(scale - 1).max() > 1e-5:
        notes.append(f"Multiplied by {np.median(scale[rows]):g} to get volts")
    if (
        unit in units.VOLTS
        and not problem
        and np.median((quality.amplitude * scale)[rows]) > _LARGE
    ):
        notes.append(
            f"With --unit {unit} the signal is large for EEG. If its numbers are an amplifier's "
            "steps, give their size, as in --unit 0.1uV"
        )
    live = [scalp[order[row]] for row in rows]
    references = [
        row for row in zeros if spectra and is_reference(scalp[order[row]], live, spectra)
    ]
    if len(references) == 1:
        scale[references] = np.median(scale[rows])
        del reasons[order[references[0]]]
        notes.append(f"{order[references[0]]} is all zeros, and is used as the reference electrode")
        rows = _usable_rows(order, reasons)
        spectra = spectra_of(rows)
    amplitudes = dict(zip(order, (quality.amplitude * scale).tolist(), strict=True))
    cap = Cap(
        channels=tuple(scalp[order[row]] for row in rows),
        bad=tuple(scalp[label] for label in order if label in reasons),
    )
    if unplaced := [item.name for item in cap.channels if not (item.position or item.pair)]:
        origin = "none" if len(unplaced) == len(rows) else origin
        notes.append(
            f"No position for {listed(unplaced, 3)}, so adapters that interpolate do not work "
            "until --montage gives all of them"
        )
    if marks := sorted({gap.value for gap in gaps if not is_seam(gap)}):
        notes.append(f"{listed(marks, 4)}: taken for bad signal, and not for events")
    recording = OpenRecording(
        name=name,
        sfreq=sfreq,
        n_times=n_times,
        cap=cap,
        read=reader(rows),
        scale=(scale * corrections)[rows],
        unusable=unusable(*rows),
        swing=quality.swing[rows],
        roughness=quality.roughness[rows],
        spectra=spectra and spectra.scaled(scale[rows]),
        looks_like=looks_like,
        faulty=tuple(scalp[label].name for label in faults),
        epoch=epoch,
        labels=tuple(
            Resolution(label, scalp.get(label), reasons.get(label), amplitudes.get(label))
            for label in labels
        ),
        layout=layout(meant),
        renamed=renamed,
        positions=origin,
        events=events,
        events_outside=outside,
        read_triggers=lambda: [] if table else read_triggers(raw, path, types),
        problem=problem,
        notes=tuple(notes),
        paused=any(PAUSE in gap.value.casefold() for gap in gaps),
    )
    if isinstance(raw, RawEpochs):
        facts = facts_of(raw.info, raw.origins)
        return replace(recording, epoch_facts=facts, trials=tuple(raw.zeros))
    return recording


def examine(
    source: str | os.PathLike[str] | BaseRaw,
    *,
    montage: str | os.PathLike[str] | None = None,
    channels: str | Iterable[str] | None = None,
    unit: str | None = None,
    described: Description | None = None,
    trained: Preprocessing | None = None,
    name: str | None = None,
    epoch: int | None = None,
    event_column: str | None = None,
    events_file: Path | None = None,
    asked: Collection[str] | None = None,
    screen: bool = False,
) -> OpenRecording:
    """Call `open_recording` with a montage, channels and unit as a user types them."""
    recording = open_recording(
        source,
        described=described,
        montage=load_montage(montage) if montage else None,
        channels=split_list(channels) or None,
        unit=units.unit_name(unit) if unit else None,
        trained=trained,
        name=name,
        epoch=epoch,
        event_column=event_column,
        events_file=events_file,
        asked=asked,
        screen=screen,
    )
    if described:
        with error_context(recording.name):
            check_found([each.label for each in recording.labels], described.rename)
    return recording


def _usable_rows(order: list[str], reasons: dict[str, str]) -> list[int]:
    rows = [row for row, label in enumerate(order) if label not in reasons]
    if not rows:
        raise EegadaptError(
            "It has no usable EEG channel: "
            f"{listed(f'{label} ({why})' for label, why in reasons.items())}. "
            "If some are scalp EEG under other names, give --rename, --channels or --montage."
        )
    if len(rows) > MAX_CHANNELS:
        raise EegadaptError(
            f"It has {len(rows)} EEG channels, over the limit of {MAX_CHANNELS}. "
            "Choose some with --channels."
        )
    return rows


def _gaps(
    gaps: list[Annotation], used: set[str], sfreq: float, n_times: int, epoch: int | None
) -> np.ndarray:
    times = [
        (gap.onset, gap.onset + gap_duration(gap))
        for gap in gaps
        if not gap.channels or used & set(gap.channels)
    ]
    seams = np.arange(0, n_times, epoch or n_times).repeat(2).reshape(-1, 2)
    if not times:
        return seams
    return merged([np.round(np.array(times) * sfreq).clip(0, n_times).astype(np.int64), seams])
