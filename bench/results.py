"""What a run found, and its JSON file. Tables and charts are derived from this alone."""

import json
import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

Figures = dict[str, float]
"""By name. Times are in milliseconds and sizes in MiB."""

Kind = Literal["software", "hardware", "rehearsal"]
"""What a run is on. A rehearsal has the parts of a run on hardware, on any driver."""

_FORMAT = 3


@dataclass(frozen=True)
class Series:
    """All the samples of one runtime on one subject. A runtime that ever fails keeps none."""

    part: str
    subject: str
    runtime: str
    samples: list[Figures] = field(default_factory=list)
    failure: str | None = None


@dataclass(frozen=True)
class Setup:
    processor: str
    cores: int
    system: str
    devices: dict[str, str]
    default_backend: str
    versions: dict[str, str]
    kind: Kind = "software"
    commit: str = "unknown"
    baseline: str = ""


class Results:
    def __init__(self, setup: Setup, series: Sequence[Series] = ()) -> None:
        self.setup = setup
        self._series = {(each.part, each.subject, each.runtime): each for each in series}

    @classmethod
    def read(cls, paths: Sequence[Path]) -> Self:
        """Join the runs of one set-up. Where two measured the same thing, the later counts."""
        documents = list(map(_document, paths))
        for path, document in zip(paths, documents, strict=True):
            if document["setup"] != documents[0]["setup"]:
                raise ValueError(
                    f"{path} and {paths[0]} differ in machine, driver, versions or commit"
                )
        series = [Series(**each) for document in documents for each in document["series"]]
        return cls(Setup(**documents[0]["setup"]), series)

    def write(self, path: Path) -> None:
        series = list(map(asdict, self._series.values()))
        document = {"format": _FORMAT, "setup": asdict(self.setup), "series": series}
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.part")
        draft.write_text(json.dumps(document, indent=1) + "\n")
        draft.replace(path)

    def add(self, part: str, subject: str, runtime: str, figures: Figures) -> None:
        key = part, subject, runtime
        self._series.setdefault(key, Series(*key)).samples.append(figures)

    def fail(self, part: str, subject: str, runtime: str, reason: str) -> None:
        self._series[part, subject, runtime] = Series(part, subject, runtime, failure=reason)

    def failures(self) -> list[Series]:
        return [each for each in self._series.values() if each.failure]

    def subjects(self, part: str) -> list[str]:
        return list(dict.fromkeys(subject for its, subject, _ in self._series if its == part))

    def sample_counts(self, part: str) -> set[int]:
        return {len(s.samples) for s in self._series.values() if s.part == part and s.samples}

    def medians(self, part: str, subject: str, runtime: str) -> Figures:
        """Empty if that was not measured."""
        key = part, subject, runtime
        samples = self._series.get(key, Series(*key)).samples
        names = samples[0] if samples else ()
        return {name: statistics.median(sample[name] for sample in samples) for name in names}


def _document(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        document = json.loads(path.read_bytes())
        if isinstance(document, dict) and document.get("format") == _FORMAT:
            return document
    raise ValueError(f"{path} is not a JSON file from this version of the benchmark")
