"""Options that commands share, and the text forms of their values."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Callable, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, dir_okay=False)
FOLDER = click.Path(path_type=Path, file_okay=False)

_NEEDING_A_MODEL = (
    *("imgsz", "runtime", "workers", "batch", "zero_copy", "precision", "dla"),
    "software_decoder",
)
_KEYWORD = re.compile(
    r"(?<![^ (])(?<!src )"  # a GStreamer element's properties look alike
    r"(anchors|box_coding|end2end|family|keypoint_shape|logits|scores|task"
    r"|board|check|classes|conf|device|dla|layout|names|precision|runtime|zero_copy)="
    r"('\w+'|True|False|\(\d+, \d\)|\[\[[^=]*?]]|\d+(?:\.\d+)?)?"
)
_PHRASES = {
    r"input_size=\(height, width\)": "--imgsz HxW",
    r"Pass the outputs .{,20} as sample=, or the": "Inspect a recording, or pass the",
    r"Pass the outputs .{,20} as sample=": "Inspect a recording with objects in it",
    r"axes='(\w+)' in the specs": r"--axes \1",
}


def in_command_line_terms(message: str) -> str:
    """Rewrites the keyword arguments in a message: task='obb' as --task obb."""

    def option(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2] or ""
        if value in ("True", "False"):
            return f"--{name}" if value == "True" else f"--no-{name}"
        if value.startswith("["):
            return f"--{name} '{value}'"
        return " ".join([f"--{name}", value.strip("'()").replace(", ", "x")]).strip()

    for pattern, words in _PHRASES.items():
        message = re.sub(pattern, words, message)
    return _KEYWORD.sub(option, message)


def taken_for_the_model(options: dict[str, Any], model: Path | None) -> dict[str, Any]:
    """Moves out the options that say how to run a model, which need one."""
    taken = {name: options.pop(name) for name in _NEEDING_A_MODEL if name in options}
    for name, value in taken.items():
        if value is not None and value is not False and not model:
            option = name.replace("_", "-")
            raise click.UsageError(
                f"--{option} needs --model: a recording holds outputs already."
            )
    return taken


def _image_size(text: str) -> int | tuple[int, int]:
    sides = re.fullmatch(r"\s*(\d+)\s*(?:[xX,]\s*(\d+)\s*)?", text)
    if not sides:
        raise click.BadParameter(f"{text!r} is not a size such as 640 or 384x640.")
    return (int(sides[1]), int(sides[2])) if sides[2] else int(sides[1])


def _pair(text: str) -> tuple[int, ...]:
    numbers = re.fullmatch(r"\W*(\d+)\s*[xX, ]\s*(\d+)\W*", text)
    if not numbers:
        raise click.BadParameter(f"{text!r} is not a pair such as 17x3.")
    return tuple(map(int, numbers.groups()))


def _anchors(text: str) -> list[list[float]]:
    """Also takes the nested lists of a YOLOv5 model file, pasted as they are."""
    levels = [re.findall(r"[^\s,\[\]]+", level) for level in re.split(r"[;\]]", text)]
    try:
        return [[float(number) for number in level] for level in levels if level]
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not a list such as '10,13 16,30 33,23; 30,61 ...'."
        ) from None


def _classes(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    return [item.strip() for value in values for item in value.split(",")] or None


def group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


board_option = click.option(
    "--board",
    default="auto",
    metavar="NAME",
    help="rk3588, rk3576, rk3568, rk3566, jetson or cpu.",
)


def runtime_options(command: Command) -> Command:
    """Adds the options that say what runs a model, and where."""
    return group(
        click.option(
            "--runtime",
            type=click.Choice(["rknn", "rknnlite", "tensorrt", "onnx", "ncnn"]),
            help="By default the first that suits the model and the board.",
        ),
        click.option(
            "--workers",
            type=int,
            help="Runs at once; by default one per NPU core, or one.",
        ),
        click.option("--batch", type=int, help="Frames per run, if the model allows."),
        click.option("--device", default=0, help="The number of the GPU."),
        click.option(
            "--zero-copy", is_flag=True, help="Decode the NPU's own buffers in place."
        ),
        click.option(
            "--precision",
            type=click.Choice(["fp16", "fp32", "int8"]),
            help="Of the TensorRT engine built from an .onnx; fp16 by default.",
        ),
        click.option("--dla", type=int, help="The DLA core for TensorRT to use."),
    )(command)


def model_options(command: Command) -> Command:
    """Adds the options that say how to feed a model and read its outputs."""
    return group(
        click.option(
            "--imgsz",
            type=_image_size,
            metavar="N|HxW",
            help="A dynamic model's input: long side (640 by default), or HxW.",
        ),
        click.option(
            "--names",
            type=FILE,
            help="Class names: one per line, or a YAML or JSON file.",
        ),
        click.option(
            "--anchors",
            type=_anchors,
            metavar="TEXT",
            help="Anchors by rising stride: '10,13 16,30 33,23; 30,61 ...'.",
        ),
        click.option(
            "--family",
            metavar="NAME",
            help="Such as yolov7, yolox or yolov10, where the tensors cannot tell.",
        ),
        click.option("--task", metavar="NAME", help="detect, segment, pose or obb."),
        click.option(
            "--box-coding",
            metavar="NAME",
            help="Such as distribution, distances, xywh or xyxyn.",
        ),
        click.option(
            "--scores",
            metavar="NAME",
            help="What follows a box: classes, objectness or class_id.",
        ),
        click.option(
            "--keypoint-shape",
            type=_pair,
            metavar="KxN",
            help="Keypoints and values for each, such as 17x3.",
        ),
        click.option(
            "--end2end/--no-end2end",
            default=None,
            help="Whether the model gives each object one box, and needs no NMS.",
        ),
        click.option(
            "--logits/--no-logits",
            default=None,
            help="Whether the graph has left the scores' sigmoid undone.",
        ),
        click.option(
            "--layout",
            type=FILE,
            help="A layout file, instead of inferring the layout.",
        ),
    )(command)


def result_options(command: Command) -> Command:
    """Adds the options of a Postprocessor."""
    return _result_options(command, conf=0.25, iou=0.45, multi_label=False)


def scoring_options(command: Command) -> Command:
    """Adds the same, with the defaults that accuracy is commonly measured at."""
    return _result_options(command, conf=0.001, iou=0.7, multi_label=True)


def _result_options(
    command: Command, conf: float, iou: float, multi_label: bool
) -> Command:
    return group(
        click.option("--conf", default=conf, help="Keep scores above this."),
        click.option("--iou", default=iou, help="Suppress overlaps above this."),
        click.option("--max-det", default=300, help="The most detections per frame."),
        click.option(
            "--classes",
            multiple=True,
            callback=_classes,
            metavar="LIST",
            help="Keep only these, by name or number: person,car,16.",
        ),
        click.option("--agnostic", is_flag=True, help="Suppress across classes."),
        click.option(
            "--multi-label/--no-multi-label" if multi_label else "--multi-label",
            is_flag=True,
            default=multi_label,
            help="Report every class above --conf, not only a box's best.",
        ),
        click.option(
            "--nms",
            type=click.Choice(["exact", "fast"]),
            default="exact",
            help="With fast, suppressed boxes suppress too.",
        ),
    )(command)
