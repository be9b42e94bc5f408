"""The steps from a stock export to a checked file."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, Sequence

from edgepost.convert import source, to_engine, to_rknn
from edgepost.convert.checking import check_detections
from edgepost.convert.cutting import cut
from edgepost.convert.draft import Built, Draft
from edgepost.convert.pictures import Pictures
from edgepost.convert.publishing import check_output, publish
from edgepost.convert.to_onnx import build_onnx
from edgepost.convert.weights import check_float, load_plain
from edgepost.errors import OptionError
from edgepost.files import accessing
from edgepost.layout.codings import BOX_CODINGS
from edgepost.layout.names import read_names, renamed
from edgepost.runtimes import ENGINE_SUFFIXES

_SUFFIXES = {"heads": (".onnx",), "rknn": (".rknn",), "engine": ENGINE_SUFFIXES}
_LOG = logging.getLogger("edgepost")


@dataclass(frozen=True)
class Conversion:
    """What `edgepost convert` is asked to do.

    Attributes:
        model: An ONNX file: a stock export, or raw heads.
        target: "heads", "rknn" or "engine".
        output: The file to write.
        board: Picks the SoC, for "rknn".
        precision: Of an engine's float layers.
        options: A Detector's, on how to feed the model and read its outputs.
    """

    model: Path
    target: str
    output: Path
    board: str = "auto"
    precision: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        """Refuses what can be seen to fail before any work is done."""
        source.check_source(self.model)
        check_output(self.output, self.model, _SUFFIXES[self.target])
        if self.precision and self.target != "engine":
            raise OptionError("--precision is for --to engine. Leave it out.")
        if self.target == "rknn":
            to_rknn.soc_for(self.board)
            to_rknn.check_toolkit()
        elif self.target == "engine":
            to_engine.check_tensorrt()

    def run(self, calibration: Sequence[Path] = ()) -> None:
        """Writes the output, in int8 if there are pictures to calibrate on."""
        layout = source.read_layout(self.model, self.options)
        loaded, for_npu = load_plain(self.model), self.target == "rknn"
        if calibration or for_npu:
            needed_by = "rknn-toolkit2" if for_npu else "--calibrate"
            check_float(self.model, loaded.graph, needed_by)
        imgsz = self.options.get("imgsz")
        sizing = source.input_sizing(self.model, layout, imgsz, fixed=for_npu)
        pictures = Pictures(calibration, sizing, layout.feed)
        with accessing("write in", Path(gettempdir())), TemporaryDirectory() as folder:
            draft = Draft(self.model, loaded, layout, pictures, Path(folder))
            if BOX_CODINGS[layout.box_coding].decoded:
                draft = self._cut(draft)
            else:
                _LOG.info("%s has raw heads already.", self.model)
                draft = draft.run()
            if draft.layout.anchors_assumed:
                _LOG.info("Its anchors are assumed. Give its own with --anchors.")
            draft = replace(draft, layout=draft.outputs[0].fit(draft.layout))
            if calibration:
                _LOG.info("Calibrating on %d picture(s).", len(calibration))
            built = self._build(draft)
            layout = built.outputs[0].fit(draft.layout)
            if calibration or self.target != "heads":
                verdict = check_detections(
                    built.name, draft.layout, draft.outputs, layout, built.outputs
                )
                _LOG.info(verdict)
            publish(built.path, layout, self.output)

    def _cut(self, stock: Draft) -> Draft:
        draft, compared = cut(stock)
        layout = draft.layout
        if names := self.options.get("names"):  # only now is the class count certain
            layout = renamed(layout, read_names(names), names)
        _LOG.info(
            f"Cut {self.model} ({layout.family} {layout.task}, {len(layout.names)} "
            f"classes) to {len(layout.tensors)} outputs. All {compared} predictions "
            "that were compared agree with the stock model's."
        )
        return replace(draft, layout=layout)

    def _build(self, draft: Draft) -> Built:
        if self.target == "rknn":
            return to_rknn.build_rknn(draft, to_rknn.soc_for(self.board))
        if self.target == "engine":
            imgsz = self.options.get("imgsz")
            return to_engine.build_engine(draft, imgsz, self.precision)
        return build_onnx(draft, symmetric=False)
