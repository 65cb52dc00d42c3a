"""`python -m accuracy.keep CASE...` copies cases' folders to tests/recorded, for `make test`."""

import sys
from pathlib import Path

from pydantic import TypeAdapter

from accuracy import cgroups
from accuracy.cases import Run
from accuracy.lanes import PROJECT
from firsthand.diagnosis import recording
from firsthand.diagnosis.capture import Capture, Frame, Seen

_FRAMES = TypeAdapter(list[Frame])


def _neutral(text: str) -> str:
    """Without the names that this machine gives to the checkout and the lab's cgroups."""
    places = {str(PROJECT): "/opt/firsthand", sys.base_prefix: "/usr"}
    for controller in ("cpu", "memory"):
        path = cgroups.path_of(cgroups.parent(controller) / "lab").removesuffix("/lab")
        places |= {path: "/lab.slice"} if path else {}
    for place, name in places.items():
        text = text.replace(place, name)
    return text


def keep(source: Path) -> None:
    target = PROJECT / "tests/recorded" / source.name
    recording.check_is_free(target / "recording")
    captures = []
    for name in recording.collectors(source / "recording"):
        capture = recording.load_capture(source / "recording", name)
        if capture.raw:
            frames = _FRAMES.validate_json(_neutral(_FRAMES.dump_json(capture.frames()).decode()))
            capture = Capture.of(name, Seen(frames, capture.coverage, capture.blind))
        captures.append(capture)
    manifest = _neutral(recording.load_manifest(source / "recording").model_dump_json())
    recording.save(target / "recording", recording.Manifest.model_validate_json(manifest), captures)
    Run.load(source).model_copy(update={"report": {}, "seconds": 0}).save(target)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        keep(Path(folder))
