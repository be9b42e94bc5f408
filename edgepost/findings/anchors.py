"""Tests a layout's anchors against any number of frames, and words the verdict."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate

import numpy as np

from edgepost.backends.numpy.candidates import Candidates
from edgepost.errors import Finding
from edgepost.findings.anchor_fit import AnchorFit
from edgepost.findings.sightings import Sightings, sight
from edgepost.layout.anchors import anchors_text, default_sets
from edgepost.layout.model import Anchors, Layout
from edgepost.layout.plan import Plan
from edgepost.letterbox import Letterbox
from edgepost.types import Array

_DECISIVE_PAIRS, _DECISIVE_DISAGREEMENT = 30, 0.3
_MOST_OBJECTS = 1000
_SAME_PLACE = 32  # input pixels
_AXES = ("widths", "heights")
_STATE_THEM = (
    "Give the model's own as anchors=, or let edgepost convert take them from its "
    "stock export"
)


class AnchorTest:
    """Keeps the latest distinct objects, so a scene that stands still counts once.

    Attributes:
        fit: None until an object has been seen.
        verdict: "wrong"; "right" for all anchors that have fired; or None so far.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._anchors = np.log(np.vstack([level.anchors for level in layout.levels]))
        self._keys: list[tuple[int, ...]] = []
        self._seen: Sightings | None = None
        self._pairs: list[float] = []
        self._decisive = ""
        self.fit: AnchorFit | None = None
        self.verdict: str | None = None

    def add(
        self,
        plan: Plan,
        found: Candidates,
        letterbox: Letterbox,
        labels: Array | None = None,
    ) -> None:
        """Takes a frame's confident cells; `sight` describes the arguments."""
        if not len(found.cells):
            return
        seen, disagreements = sight(plan, found, letterbox, labels)
        places = np.column_stack([seen.class_id, seen.centres // _SAME_PLACE])
        known = set(self._keys)
        keys = [tuple(place) for place in places.astype(int).tolist()]
        new = {
            key: row for row, key in reversed([*enumerate(keys)]) if key not in known
        }
        if not new:
            return
        self._weigh(disagreements)
        columns = [column[[*new.values()]] for column in seen]
        if self._seen:
            columns = [np.concatenate(both) for both in zip(self._seen, columns)]
        self._keys = [*self._keys, *new][-_MOST_OBJECTS:]
        self._seen = Sightings(*(column[-_MOST_OBJECTS:] for column in columns))
        self.fit = fit = AnchorFit.of(self._anchors, self._seen)
        is_right = fit.ratios_right and all(f.wrong is False for f in fit.factors)
        self.verdict = "wrong" if self._cause() else "right" if is_right else None

    @property
    def objects(self) -> int:
        return len(self._keys)

    @property
    def complete(self) -> bool:
        """Whether the fit knows every anchor."""
        fit = self.fit
        return bool(fit and fit.explains and np.isfinite(fit.errors).all())

    def finding(self) -> Finding | None:
        """Returns a contradiction, or what keeps assumed anchors from being settled."""
        whose = "The anchors"
        if self._layout.anchors_assumed:
            whose += f", assumed to be {self._layout.family}'s,"
        if cause := self.verdict and self._cause():
            message = f"{whose} give boxes of the wrong size: {cause}."
            return Finding("anchors-mismatch", "error", message, self._fix())
        if self.verdict or not self._layout.anchors_assumed:
            return None
        return Finding(
            "anchors-unsettled",
            "warning",
            f"{whose} are not confirmed: {self._doubt()}.",
            "If training changed them, the boxes have the wrong size. Give them as "
            "anchors=, or test them on more pictures with edgepost inspect --images.",
        )

    def best_layout(self) -> Layout:
        """Returns the layout with what the data has settled about its anchors."""
        if self.verdict == "right":
            return replace(self._layout, anchors_assumed=False)
        family = self._fitting_family()
        if not self.verdict:
            return self._layout
        if not (family or self.complete):  # a run is then sure to test them
            return replace(self._layout, anchors_assumed=True)
        anchors = default_sets(self._layout)[family] if family else self.fitted()
        levels = (replace(lv, anchors=a) for lv, a in zip(self._layout.levels, anchors))
        return replace(
            self._layout,
            family=family or self._layout.family,
            levels=tuple(levels),
            anchors_assumed=not self.complete,
        )

    def fitted(self) -> list[Anchors]:
        """Returns the anchors that fit, per level."""
        sizes = (self.fit.fitted if self.fit else np.exp(self._anchors)).round(1)
        ends = [*accumulate(len(level.anchors) for level in self._layout.levels)]
        return [tuple(map(tuple, part.tolist())) for part in np.split(sizes, ends[:-1])]

    def _weigh(self, disagreements: Array) -> None:
        """Judges a frame's pairs, or those of several where each has too few."""
        self._pairs += disagreements.tolist()
        if len(self._pairs) < _DECISIVE_PAIRS:
            return
        pairs, self._pairs = self._pairs, []
        if (median := np.median(pairs)) > _DECISIVE_DISAGREEMENT:
            self._decisive = (
                f"{len(pairs)} pairs of boxes around one centre typically differ in "
                f"size by a factor of {np.exp(median):.2f}"
            )

    def _fitting_family(self) -> str | None:
        for family, anchors in default_sets(self._layout).items():
            if self.fit and self.fit.favours(np.vstack(anchors)):
                return family
        return None

    def _cause(self) -> str:
        fit = self.fit
        if not (fit and fit.explains):
            return ""
        if self._decisive:
            return self._decisive
        if fit.ratios_wrong:
            gap = np.exp(np.ptp(fit.shifts[fit.measured], axis=0).max())
            return (
                f"over {self.objects} objects, the sizes that two anchors give one "
                f"object differ by up to a factor of {gap:.2f}"
            )
        return " and ".join(
            f"{factor.witnesses} show that the {axis} should be "
            f"{np.exp(factor.value):.2f} times as large"
            for axis, factor in zip(_AXES, fit.factors)
            if factor.wrong
        )

    def _doubt(self) -> str:
        if self.fit and not self.fit.explains:
            return "the sizes that they give disagree, and no others would agree better"
        if not (self.fit and self.fit.ratios_right):
            return "too few objects were seen to compare their sizes"
        return (
            "their ratios fit, but too few boxes touch the picture's edges to rule out "
            "a common factor, such as that between yolov5's and yolov7's"
        )

    def _fix(self) -> str:
        if family := self._fitting_family():
            listed = anchors_text(default_sets(self._layout)[family])
            return f"Those of {family} fit. Pass anchors={listed}."
        listed = anchors_text(self.fitted(), 0)
        if self.fit and self.complete:
            within = f"within {2 * self.fit.errors.max():.0%}"
            return f"{_STATE_THEM}. Failing that, these fit {within}: anchors={listed}."
        return (
            f"{_STATE_THEM}. So far anchors={listed} fit, but only roughly; for a "
            "close fit, run edgepost inspect MODEL --images PICTURES."
        )
