"""Settles a layout from what the user, the model and the data each say."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Iterable, Sequence

from edgepost.errors import LayoutError, OptionError
from edgepost.layout.activation import holds_logits, range_excludes_logits
from edgepost.layout.infer import infer_layout
from edgepost.layout.model import Layout
from edgepost.layout.names import Names, fitting_names
from edgepost.layout.sample import read_sample
from edgepost.layout.storage import load_layout
from edgepost.layout.tensors import TensorSpec, describe
from edgepost.types import Array, PathLike, Size


@dataclass(frozen=True)
class Hints:
    """What the user has said; see `Detector`. It wins over what a file carries."""

    layout: Layout | PathLike | None = None
    family: str | None = None
    anchors: Iterable[Any] | None = None
    names: Names | None = None

    def __post_init__(self) -> None:
        if self.layout is not None and self._ask_for_inference:
            raise OptionError(
                "A layout already states the family and the anchors. Edit them there, "
                "or leave the layout out."
            )

    @property
    def _ask_for_inference(self) -> bool:
        return self.family is not None or self.anchors is not None

    def settle(
        self,
        specs: Sequence[TensorSpec],
        input_size: Size,
        sample: Sequence[Array],
        carried_layout: Layout | None = None,
        carried_names: Sequence[str] = (),
    ) -> Layout:
        """Returns the layout of these tensors.

        Args:
            specs: The tensors as their runtime or recording reports them.
            input_size: The input that gave `sample`.
            sample: One frame's outputs.
            carried_layout: The layout stored with a recording.
            carried_names: Names from a model's metadata; used only if they fit.
        """
        stated = self.layout
        if stated is None and not self._ask_for_inference:
            stated = carried_layout
        if stated is None:
            layout = infer_layout(
                specs, input_size, sample, family=self.family, anchors=self.anchors
            )
            names = carried_layout.names if carried_layout else tuple(carried_names)
            if len(names) == len(layout.names):
                layout = replace(layout, names=names)
        else:
            layout = stated if isinstance(stated, Layout) else load_layout(stated)
            layout = _fitted(layout, specs, input_size)
            _check_activations(layout, sample)
        if self.names is None:
            return layout
        return replace(layout, names=fitting_names(self.names, len(layout.names)))


def _fitted(layout: Layout, specs: Sequence[TensorSpec], input_size: Size) -> Layout:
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
    levels = tuple(
        replace(
            level,
            **{  # type: ignore[arg-type]
                role: replace(field, tensor=places[field.tensor])
                for role, field in level.fields.items()
            },
        )
        for level in layout.levels
    )
    return replace(layout, tensors=tuple(tensors), input_size=input_size, levels=levels)


def _check_activations(layout: Layout, sample: Sequence[Array]) -> None:
    for level, raw in zip(layout.levels, read_sample(layout, sample)):
        spec = layout.tensors[level.classes.tensor]
        logits = holds_logits(spec, [raw["objectness"], raw["classes"]])
        if range_excludes_logits(spec):
            logits = False
        needed = "sigmoid" if logits else "none"
        if logits is not None and level.classes.activation != needed:
            raise LayoutError(
                f"The layout says activation: {level.classes.activation} for {spec}, "
                f"but it holds {'logits' if logits else 'probabilities'}. Change that "
                f"to {needed}, or use the layout that was made for this model."
            )
