"""The kinds of case. Each returns its outcome, or raises if the outcome is not allowed."""

import struct
import tracemalloc
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

import glassostat as gs
from glassostat._r_bridge.conversion import to_vector
from glassostat._r_bridge.r_serialization import deserialize_vector, serialize_vector
from glassostat._r_bridge.results import convert_bootstrap, convert_result, restore_result
from glassostat._storage.archive import FORMAT_VERSION, encode_members, read_archive, write_archive

from ..editing import DAMAGE_MESSAGE, EditableArchive
from .mutations import choose_item, edit_archive, flip_bits, overwrite_integers, truncate_bytes

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "format_3"
MAX_LOAD_BYTES = 2**24  # the files have under 50 kB; this allows for an import during a load


def build_results():
    """Return small results that together have most kinds of record."""
    data = gs.simulate.chain(4, 0.5).sample(60, seed=0).set_axis(list("abcd"), axis=1)
    rng = np.random.default_rng(0)
    times = pd.date_range("2020", periods=60, tz="Europe/Paris")
    survey = data.round().mask(rng.random(data.shape) < 0.05).set_axis(times)
    survey["d"] = pd.cut(data["d"], [-9, 0, 9], labels=["low", "high"]).array
    survey = survey.assign(site=["u", "v"] * 30, age=rng.random(60), w=1 + rng.random(60))
    design = {"covariates": ["site", "age"], "weights": "w", "clusters": np.arange(60) // 2}
    model = gs.GraphicalModel(data)
    matrix_model = gs.GraphicalModel.from_covariance(
        data.cov(), 60, standardize=False, penalty_weights={("a", "b"): np.inf}
    )
    splits = [(np.arange(30), np.arange(30, 60))]
    joint_model = gs.JointModel(data, by=pd.Series(["x", "y"] * 30))
    subjects = np.arange(60) // 10
    return {
        "default": model.fit(),
        "cv": model.fit(gs.CV(splits)),
        "hidden": model.fit(0.1, hidden_penalty=0.1),
        "neighborhoods": model.neighborhoods(0.1),
        "matrix": matrix_model.fit(0.1).refit(),
        "wide": gs.GraphicalModel(data[:3].set_axis(pd.interval_range(0, 4), axis=1)).fit(0.5),
        "em": gs.GraphicalModel(survey, missing="em", **design).fit(0.1),
        "polychoric": gs.GraphicalModel(survey, method="polychoric", **design).fit(0.1),
        "joint": joint_model.fit(0.1, similarity=0.1, coupling="fused"),
        "series": gs.TemporalModel(data, lags=2).fit(effects="all"),
        "panel": gs.TemporalModel(data, subjects, covariates=survey["age"].to_numpy()).fit(),
    }


def build_wire_messages(fit):
    """Return serialised R objects, with each SEXPTYPE that the reader accepts."""
    frame = pd.DataFrame(
        {"x": [1.5, None], "n": [1, 2], "s": ["é", None], "f": pd.Categorical(["a", "b"])}
    )
    values = [{"data": frame, "flag": True, "raw": b"ab", "none": None}, convert_result(fit)]
    messages = [bytes(serialize_vector(to_vector(value))) for value in values]
    # structure(7L, name = <environment>, name = <pointer>), whose second tag is a reference.
    header = messages[0][:14]
    symbol = struct.pack("4i", 0x402, 1, 9, 4) + b"name"
    environment = struct.pack("6i", 4, 0, 253, 254, 254, 254)
    pointer = struct.pack("6i", 0x402, 0x1FF, 22, 254, 254, 254)
    return [*messages, header + struct.pack("3i", 0x20D, 1, 7) + symbol + environment + pointer]


class Corpus:
    """Valid inputs: archives by their file names, and serialised R objects."""

    def __init__(self, directory):
        self.directory = directory
        paths = sorted(
            [*FIXTURE_DIRECTORY.glob("*.glassostat"), *FIXTURE_DIRECTORY.glob("*.state")]
        )
        self.format_3 = {path.name: path.read_bytes() for path in paths}
        self.format_4 = {}
        results = build_results()
        path = directory / "original"
        for name, result in results.items():
            for include_rows in (False, True):
                result.save(path, include_rows)
                self.format_4[f"{name}, data={include_rows}"] = path.read_bytes()
        self.format_4["bootstrap.state"] = encode_archive(results["default"].bootstrap(3))
        self.wire_messages = build_wire_messages(results["default"])

    def open_archive(self, name, content):
        """Return the result, or None after a documented error."""
        path = self.directory / "mutated"
        path.write_bytes(content)
        tracemalloc.start()
        try:
            if name.endswith(".state"):
                return restore_result({"format_version": FORMAT_VERSION, "state": content})
            return gs.load(path)
        except ValueError as error:
            assert DAMAGE_MESSAGE in str(error) or "newer glassostat" in str(error), error
            return None
        finally:
            _, peak_bytes = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            assert peak_bytes < MAX_LOAD_BYTES, f"load allocated {peak_bytes} bytes"


def choose_archive(archives, rng, log):
    name = choose_item(rng, list(archives))
    log.append(name)
    return name, archives[name]


def encode_archive(value):
    file = BytesIO()
    write_archive(file, encode_members(value))
    return file.getvalue()


def normalize_archive(content):
    """Return bytes that are equal for archives with equal content."""
    return encode_archive(read_archive(BytesIO(content), "The archive"))


def require_original_or_error(corpus, name, original, mutated):
    if corpus.open_archive(name, mutated) is None:
        return "rejected"
    assert normalize_archive(mutated) == normalize_archive(original), "other content was loaded"
    return "unchanged"


def list_follow_up_calls(result, path):
    calls = [lambda: str(result.summary())]
    if not isinstance(result, gs.TemporalFit):
        calls.append(lambda: result.edges)
    if isinstance(result, gs.Bootstrap):
        return [
            *calls,
            lambda: result.draws,
            lambda: result.centrality,
            lambda: result.communities,
            result.difference_test,
            partial(convert_bootstrap, result),
        ]
    calls += [
        partial(result.bootstrap, 2),
        partial(result.save, path),
        partial(result.save, path, True),
    ]
    if isinstance(result, gs.TemporalFit):
        return [
            *calls,
            lambda: result.temporal.centrality(),
            lambda: result.subjects,
            result.inference,
            result.forecast,
        ]
    fit = next(iter(result.fits.values())) if isinstance(result, gs.JointFit) else result
    calls.append(fit.centrality)
    if isinstance(fit, gs.Fit):
        p = len(fit.model.names)
        new_rows = np.where(np.eye(2, p), np.nan, 1)
        calls += [
            partial(fit.refit, prune=True),
            fit.predict,
            partial(fit.predict, new_rows),
            partial(fit.sample, 2, seed=0),
        ]
    return calls


def run_byte_case(mutate, corpus, rng, log):
    archives = choose_item(rng, [corpus.format_3, corpus.format_4])
    name, original = choose_archive(archives, rng, log)
    return require_original_or_error(corpus, name, original, mutate(original, rng, log))


def run_unsigned_edit_case(corpus, rng, log):
    name, original = choose_archive(corpus.format_4, rng, log)
    archive = EditableArchive(original)
    edit_archive(archive, rng, log)
    archive.checksum = choose_item(rng, [archive.checksum, b""])
    mutated = archive.to_bytes(update_checksum=False)
    return require_original_or_error(corpus, name, original, mutated)


def run_edit_case(format_name, corpus, rng, log):
    """Edit an archive so that only validation can reject it."""
    name, original = choose_archive(getattr(corpus, format_name), rng, log)
    archive = EditableArchive(original)
    edit_archive(archive, rng, log)
    result = corpus.open_archive(name, archive.to_bytes())
    if result is None:
        return "rejected"
    for call in list_follow_up_calls(result, corpus.directory / "saved"):
        with suppress(ValueError):
            call()
    return "accepted"


def run_wire_case(corpus, rng, log):
    """The format has no checksum, so a changed number or type code is a valid message."""
    mutate = choose_item(rng, [flip_bits, truncate_bytes, overwrite_integers])
    mutated = mutate(choose_item(rng, corpus.wire_messages), rng, log)
    try:
        deserialize_vector(mutated)
    except (ValueError, TypeError) as error:
        is_damage = isinstance(error, ValueError)
        assert ("truncated or damaged" if is_damage else "can be passed from R") in str(error)
        return "rejected"
    return "accepted"


CASE_RUNNERS = {
    "bit_flip": partial(run_byte_case, flip_bits),
    "truncation": partial(run_byte_case, truncate_bytes),
    "unsigned_edit": run_unsigned_edit_case,
    "signed_edit": partial(run_edit_case, "format_4"),
    "format_3_edit": partial(run_edit_case, "format_3"),
    "wire": run_wire_case,
}
