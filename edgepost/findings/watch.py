"""Makes the tests during a run, until the data has settled them."""

from __future__ import annotations

import threading
import warnings
from typing import Any, Callable, Iterable, Sequence

from edgepost.detections import Detections
from edgepost.errors import EdgepostWarning, Finding, FindingError
from edgepost.findings.anchors import AnchorTest
from edgepost.findings.confident import ConfidentCells
from edgepost.findings.ranges import range_findings
from edgepost.findings.scout import Scout
from edgepost.findings.values import ValueTests
from edgepost.layout.model import Layout
from edgepost.layout.options import Options
from edgepost.letterbox import Letterbox
from edgepost.postprocessor import Postprocessor
from edgepost.types import Array

# A scene that has not settled the anchors by then may never, and must not pay for it.
_EAGER_FRAMES, _LONGEST_PAUSE = 128, 256


class Watch:
    """Raises the findings that are errors, and warns of the others.

    Args:
        layout: One model's.
        options: The run's.
        make: Makes a Postprocessor on the run's backend.
    """

    def __init__(
        self, layout: Layout, options: Options, make: Callable[..., Postprocessor]
    ) -> None:
        self._layout, self._options = layout, options
        self._confident = ConfidentCells()
        self._anchors = AnchorTest(layout) if layout.anchors_assumed else None
        self._scout: Scout | None = Scout(make)
        self._frames_with_boxes = self._next_look = 0
        self._lock = threading.Lock()

    @property
    def active(self) -> bool:
        """Whether `see` has anything left to do."""
        return bool(self._anchors or self._scout)

    def begin(
        self, outputs: Sequence[Array], box: Letterbox, known: Iterable[Finding] = ()
    ) -> None:
        """Tests the layout, and the frame that it was settled on."""
        layout, values = self._layout, ValueTests()
        plan, cells = self._confident(layout, outputs, box.input_size, 0)
        values.add(plan, cells, outputs)
        findings = [*known, *range_findings(layout, self._options.conf)]
        findings += values.findings()
        if values.nonsense:  # it would be blamed on the anchors
            self._anchors = None
        elif layout.levels[0].anchors:
            test = self._anchors or AnchorTest(layout)
            test.add(plan, cells, box)
            if test.verdict == "wrong" and (finding := test.finding()):
                # Stating the anchors is how a user overrules this test.
                severity = "error" if layout.anchors_assumed else "warning"
                findings.append(finding._replace(severity=severity))
        _report(findings)

    def see(
        self,
        post: Postprocessor,
        outputs: Sequence[Any],
        boxes: Sequence[Letterbox],
        found: Sequence[Detections],
        download: Callable[[int], Sequence[Array]] | None = None,
    ) -> None:
        """Takes a batch before its results go out. `download` fetches one image's."""
        images = [image for image, each in enumerate(found) if len(each)]
        with self._lock:
            if self._scout and images:
                self._scout.close()
                self._scout = None
            elif self._scout:
                self._scout.add(post.layout, outputs, boxes[0].input_size)
            if not (test := self._anchors):
                return
            for image in (image for image in images if self._is_due(test)):
                arrays, place = (download(image), 0) if download else (outputs, image)
                size = boxes[image].input_size
                test.add(
                    *self._confident(post.layout, arrays, size, place), boxes[image]
                )
            if images and test.verdict == "wrong":
                _report([test.finding()])
            if test.verdict == "right" and test.fit and test.fit.measured.all():
                self._anchors = None

    def close(self) -> None:
        """Warns of what the run has left open."""
        anchors, scout = self._anchors, self._scout
        self._anchors = self._scout = None
        if scout:
            scout.close()
            _report([scout.finding(self._options)])
        elif anchors and not anchors.verdict:
            _report([anchors.finding()])

    def _is_due(self, test: AnchorTest) -> bool:
        if test.verdict == "wrong":  # no later frame may talk it round
            return False
        self._frames_with_boxes += 1
        count = self._frames_with_boxes
        if count < self._next_look:
            return False
        if count >= _EAGER_FRAMES:
            self._next_look = count + min(count // 4, _LONGEST_PAUSE)
        return True


def _report(findings: Sequence[Finding | None]) -> None:
    for code, severity, message, fix in filter(None, findings):
        if severity == "error":
            raise FindingError(code, message, fix)
    for finding in filter(None, findings):
        if finding.severity == "warning":
            # It is about the model, and not about a line of anyone's code.
            warnings.warn_explicit(str(finding), EdgepostWarning, "edgepost", 0)
