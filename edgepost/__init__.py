"""Fast, exact post-processing for quantized YOLO models on edge boards."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, List

from edgepost.errors import EdgepostError, EdgepostWarning

if TYPE_CHECKING:
    from edgepost.detections import Detections
    from edgepost.detector import Detector
    from edgepost.layout.infer import infer_layout
    from edgepost.layout.model import Layout
    from edgepost.layout.storage import load_layout, save_layout
    from edgepost.layout.tensors import Packing, TensorSpec
    from edgepost.letterbox import Letterbox
    from edgepost.postprocessor import Postprocessor

__version__ = "0.1.0"
__all__ = [
    "Detections",
    "Detector",
    "EdgepostError",
    "EdgepostWarning",
    "Layout",
    "Letterbox",
    "Packing",
    "Postprocessor",
    "TensorSpec",
    "infer_layout",
    "load_layout",
    "save_layout",
]

# NumPy and OpenCV take a second to import on a board; `--help` needs neither.
_MODULE_OF = {
    "Detections": "detections",
    "Detector": "detector",
    "Layout": "layout.model",
    "Letterbox": "letterbox",
    "Packing": "layout.tensors",
    "Postprocessor": "postprocessor",
    "TensorSpec": "layout.tensors",
    "infer_layout": "layout.infer",
    "load_layout": "layout.storage",
    "save_layout": "layout.storage",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'edgepost' has no attribute {name!r}")
    value = globals()[name] = getattr(
        import_module(f"edgepost.{_MODULE_OF[name]}"), name
    )
    return value


def __dir__() -> List[str]:
    return sorted({*globals(), *__all__})
