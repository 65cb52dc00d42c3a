"""`python -m accuracy.keep CASE...` copies cases' folders to tests/recorded, for `make test`."""

import re
import sys
from pathlib import Path

from pydantic import TypeAdapter

from accuracy.cases import Run
from accuracy.lab import SRV
from accuracy.lanes import PROJECT
from firsthand.diagnosis import recording
from firsthand.diagnosis.capture import Capture, CollectorResult, Frame

_FRAMES = TypeAdapter(list[Frame])


def _neutral(text: str) -> str:
    """Without the names that this machine gives to the checkout and the lab's cgroups."""
    text = text.replace(str(PROJECT), "/opt/firsthand").replace(sys.base_prefix, "/usr")
    return re.sub(r"(?:/[\w.@-]+)+(?=/firsthand-lab-)", "/lab.slice", text)


def _trim(frame: Frame) -> None:
    """Leaves out the machine's own mounts, and all but the kernel's last kills."""
    if "mounted" in frame.facts:
        mounted = frame.facts["mounted"]
        frame.facts["mounted"] = [m for m in mounted if m["mount"].startswith(str(SRV))]
    if "kernel" in frame.files:
        frame.files["kernel"] = "\n".join(frame.files["kernel"].splitlines()[-8:])


def keep(source: Path) -> None:
    target = PROJECT / "tests/recorded" / source.name
    recording.check_is_free(target / "recording")
    captures = []
    for name in recording.collectors(source / "recording"):
        capture = recording.load_capture(source / "recording", name)
        if capture.raw:
            frames = _FRAMES.validate_json(_neutral(_FRAMES.dump_json(capture.frames()).decode()))
            for frame in frames:
                _trim(frame)
            capture = Capture.of(name, CollectorResult(frames, capture.coverage, capture.blind))
        captures.append(capture)
    manifest = _neutral(recording.load_manifest(source / "recording").model_dump_json())
    recording.save(target / "recording", recording.Manifest.model_validate_json(manifest), captures)
    Run.load(source).model_copy(update={"report": {}, "seconds": 0}).save(target)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        keep(Path(folder))
