"""Settles a layout from what the user, the model and the data each say."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Sequence

from edgepost.errors import FindingError, LayoutError, OptionError
from edgepost.layout.activation import (
    UndecidedError,
    boxes_are_logits,
    scores_are_logits,
)
from edgepost.layout.evidence import Evidence, Stated
from edgepost.layout.infer import infer_from
from edgepost.layout.metadata import Metadata
from edgepost.layout.model import Layout
from edgepost.layout.names import Names, read_names, renamed
from edgepost.layout.precision import check_scores
from edgepost.layout.sample import Sample
from edgepost.layout.storage import layout_beside, load_layout
from edgepost.layout.tensors import TensorSpec, describe
from edgepost.layout.trial import Trial
from edgepost.types import Array, PathLike, Size


@dataclass(frozen=True)
class Hints:
    """What the user has said; see `Detector`. It wins over what a file carries."""

    layout: Layout | PathLike | None = None
    names: Names | None = None
    stated: Stated = Stated()  # noqa: RUF009 (it is immutable)

    def __post_init__(self) -> None:
        if self.layout is not None and self.stated.given():
            raise OptionError(
                f"A layout already states the {', '.join(self.stated.given())}. Edit "
                "that there, or leave the layout out."
            )

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Hints:
        """Moves the hints out of some keyword arguments."""
        stated = {each.name: options.pop(each.name, None) for each in fields(Stated)}
        layout, names = options.pop("layout", None), options.pop("names", None)
        return cls(layout, names, Stated(**stated))

    def layout_for(self, model: Path) -> Layout | None:
        """Returns the layout that was given, or else the one beside a model."""
        if isinstance(self.layout, Layout):
            return self.layout
        path = self.layout or layout_beside(model)
        return load_layout(path) if self.layout or Path(path).is_file() else None

    def settle(
        self,
        specs: Sequence[TensorSpec],
        input_size: Size | None,
        sample: Sequence[Array] | None,
        carried: Layout | None = None,
        metadata: Metadata = Metadata(),  # noqa: B008 (it is immutable)
        reasons: dict[str, str] | None = None,
    ) -> Layout:
        """Returns the layout of these tensors.

        Args:
            specs: The tensors as their runtime or recording reports them.
            input_size: The input that gives their shapes.
            sample: One frame's outputs.
            carried: The layout stored with a recording, or beside a model.
            metadata: The model's.
            reasons: Takes what decided each conclusion, if the layout is inferred.
        """
        names = None if self.names is None else read_names(self.names)
        known = self.layout or (None if self.stated.given() else carried)
        if not (known or self.stated.given()) and _suits(metadata.layout, specs):
            known = metadata.layout
        if known is None:
            metadata = Metadata.of(carried) if carried else metadata
            evidence = Evidence(self.stated, names, metadata)
            if reasons is not None:
                evidence = replace(evidence, reasons=reasons, explains=True)
            layout = infer_from(evidence, specs, input_size, sample)
        else:
            layout = known if isinstance(known, Layout) else load_layout(known)
            layout = fitted_to(layout, specs, input_size or layout.input_size)
            data = Sample(sample) if sample else None
            _check_activations(Trial.of(layout, data))
            check_scores(layout, data)
        return layout if names is None else renamed(layout, names, self.names)


def _suits(layout: Layout | None, specs: Sequence[TensorSpec]) -> bool:
    """A model keeps its properties when another tool cuts or extends its graph."""
    names = {spec.name for spec in specs}
    return layout is not None and names == {spec.name for spec in layout.tensors}


def fitted_to(
    layout: Layout, specs: Sequence[TensorSpec], input_size: Size | None
) -> Layout:
    """Points a layout at the actual tensors, whose types and scales hold."""
    old, new = ([spec.name for spec in each] for each in (layout.tensors, specs))
    by_name = sorted(old) == sorted(set(new))
    places = [new.index(name) for name in old] if by_name else range(len(old))
    tensors = list(specs)
    for stated, place in zip(layout.tensors, places):
        if len(old) == len(new) and len(stated.shape) == len(specs[place].shape):
            tensors[place] = replace(specs[place], axes=stated.axes)
        if len(old) != len(new) or tensors[place].extent("c") != stated.extent("c"):
            raise LayoutError(
                f"The layout describes {describe(layout.tensors)}, but the outputs are "
                f"{describe(specs)}. Use the layout that was made for this model."
            )
    masks = layout.prototypes
    return replace(
        layout,
        tensors=tuple(tensors),
        input_size=input_size,
        levels=layout.with_fields(lambda _, f: replace(f, tensor=places[f.tensor])),
        prototypes=masks and replace(masks, tensor=places[masks.tensor]),
    )


def _check_activations(trial: Trial) -> None:
    level, seen = trial.layout.levels[0], trial.seen("classes")
    stated = bool(seen and not trial.within_unit("classes", seen)) or None
    try:
        scores = scores_are_logits(trial, stated)
    except UndecidedError:
        return
    needs = dict.fromkeys(("classes", "objectness"), scores)
    if level.anchors:
        needs["box"] = boxes_are_logits(trial, scores)
    for role, logits in needs.items():
        needed = "sigmoid" if logits else "none"
        if role in level.fields and level.fields[role].activation != needed:
            raise FindingError(
                "activation-mismatch",
                f"The layout says activation: {level.fields[role].activation} for the "
                f"{role} field in {describe(trial.specs(role))}, but that holds "
                f"{'logits' if logits else 'probabilities'}.",
                f"Change that to {needed}, or use the layout that was made for this "
                "model.",
            )
