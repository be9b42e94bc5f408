"""Both backends against the float oracle, for each box coding and task."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgepost import Letterbox, Postprocessor, infer_layout
from tests import oracle
from tests.backends.test_against_oracle import DTYPES, options
from tests.forms import HEAD_FORMS, MAP_ORDERS, store

RAW_CODINGS = ["distribution", "distances", "exponential"]
DECODED_CODINGS = ["xywh", "xyxy", "xywhn", "xyxyn"]
TASKS = ["detect", "segment", "pose", "obb"]
KEYPOINTS = (2, 3)


@dataclass
class Model:
    """Random heads in which about one cell in six holds an object."""

    coding: str = "distribution"
    task: str = "detect"
    seed: int = 0
    size: tuple = (64, 96)
    strides: tuple = (8, 16, 32)
    classes: int = 7
    bins: int = 16
    batch: int = 1
    logits: bool = False
    end2end: bool = False
    form: str = "split"
    order: str = "nchw"
    dtype: object = "float32"

    def __post_init__(self):
        self._random = np.random.default_rng(self.seed)
        levels = [self._level(stride) for stride in self.strides]
        prototypes = self._values(6, 2, -1, 1) if self.task == "segment" else None
        self.stored = store(levels, self.form, self.order, self.dtype, prototypes)

    def layout(self):
        family = "yolo26" if self.coding == "distances" else None
        layout = infer_layout(
            self.stored.specs,
            self.size,
            names=[str(index) for index in range(self.classes)],
            family=family,
            task=self.task,
            box_coding=self.coding,
            scores="objectness" if self.coding == "exponential" else "classes",
            keypoint_shape=KEYPOINTS if self.task == "pose" else None,
            end2end=self.end2end,
            logits=self.logits,
            sample=self.stored.outputs,
        )
        assert layout.levels[0].box.count == self.stored.levels[0]["box"].shape[1]
        return layout

    def check(self, backend, **options):
        layout = self.layout()
        with Postprocessor(layout, backend, **options) as post:
            results = post(self.stored.outputs)
        assert len(results) == self.batch
        for image, found in enumerate(results):
            rows = self.expected(image, **options)
            oracle.assert_matches(found, rows)
            assert (found.keypoints is not None) == (self.task == "pose")
            assert (found.xywhr is not None) == (self.task == "obb")
            if self.task == "segment":
                assert found.mask.shape == (len(rows), *self.size)
                for mask, box, row in list(zip(found.mask, found.xyxy, rows))[:20]:
                    oracle.assert_mask(mask, self.mask_logits(image, row, box))
        return results[0]

    def expected(self, image=0, **options):
        levels = [{k: v[image] for k, v in lv.items()} for lv in self.stored.levels]
        arguments = self.strides, self.size, self.coding, self.logits, self._extras
        return oracle.detect_free(levels, *arguments, end2end=self.end2end, **options)

    def mask_logits(self, image, row, box, size=None, gain=1, pad=(0, 0)):
        prototypes = self.stored.prototypes[image]
        scale = np.divide(prototypes.shape[1:], self.size)
        place = size or self.size, scale * gain, scale * pad
        return oracle.mask_logits(row[6:], prototypes, box, *place)

    @property
    def _extras(self):
        decoded = self.coding in DECODED_CODINGS
        if self.task == "obb":
            return "radians" if decoded else "fraction"
        if decoded:
            return "normalised" if self.coding.endswith("n") else "pixels"
        return "offsets" if self.coding == "distances" else "half_offsets"

    def _values(self, channels, stride, low, high):
        grid = (-(-side // stride) for side in self.size)
        return self._random.uniform(low, high, (self.batch, channels, *grid))

    def _scores(self, channels, stride, lit):
        p = self._values(channels, stride, 0.02, 0.98)
        p = np.where(self._values(channels, stride, 0, 1) < lit, p, 1e-4)
        return np.log(p / (1 - p)) if self.logits else p

    def _level(self, stride):
        unit = 60 if self.coding in ("xywh", "xyxy") else 0.9
        level = {"box": self._box(stride, unit)}
        if self.coding == "exponential":
            level["objectness"] = self._scores(1, stride, 0.3)
        level["classes"] = self._scores(self.classes, stride, 0.25 / self.classes)
        if self.task == "segment":
            level["coefficients"] = self._values(6, stride, -1, 1)
        elif self.task == "obb":
            level["angle"] = self._values(1, stride, 0.1, 0.9)
        elif self.task == "pose" and self.coding in RAW_CODINGS:
            level["keypoints"] = self._values(6, stride, -3, 3)
        elif self.task == "pose":
            units = np.array([unit, unit, 1] * 2)[:, None, None]
            level["keypoints"] = self._values(6, stride, 0.1, 1) * units
        return level

    def _box(self, stride, unit):
        if self.coding == "distribution":
            return self._values(4 * self.bins, stride, 0, 1) ** 3 * 3 + 3
        if self.coding in RAW_CODINGS:
            return self._values(4, stride, -0.5 if self.task == "detect" else 0.3, 2.5)
        box = self._values(4, stride, 0.1, 1) * unit
        box[:, 2:] /= 2
        box[:, 2:] += box[:, :2] * ("xyxy" in self.coding)
        return box


@st.composite
def models(draw):
    coding = draw(st.sampled_from(RAW_CODINGS * 2 + DECODED_CODINGS))
    raw = coding in RAW_CODINGS
    tasks = {"exponential": ["detect"], "xyxy": TASKS[:3], "xyxyn": TASKS[:3]}
    forms = HEAD_FORMS if raw else ["rows", "columns", "split rows", "split columns"]
    types = st.sampled_from(DTYPES[2:] if coding in ("xywh", "xyxy") else DTYPES)
    return Model(
        coding,
        draw(st.sampled_from(tasks.get(coding, TASKS))),
        seed=draw(st.integers(0, 2**16)),
        size=(draw(st.integers(70, 100)), draw(st.integers(101, 130))),
        strides=draw(st.sampled_from([(8, 16, 32), (8, 16, 32, 64), (16, 32)])),
        classes=draw(st.sampled_from([7, 1, 2, 37])),
        bins=draw(st.sampled_from([16, 3, 17, 20])),
        batch=draw(st.integers(1, 2)),
        logits=raw and draw(st.booleans()),
        end2end=draw(st.sampled_from([False, False, True])),
        form=draw(st.sampled_from(forms[:4] if coding == "exponential" else forms)),
        order=draw(st.sampled_from(MAP_ORDERS)),
        dtype=draw(types | st.lists(types, min_size=2, max_size=3)),
    )


@given(models(), options)
def test_any_model_with_any_options(backend, model, options):
    model.check(backend, **options)


@pytest.mark.parametrize("order", MAP_ORDERS)
@pytest.mark.parametrize("form", ["split", "fused"])
@pytest.mark.parametrize(("dtype", "logits"), [("int8", False), ("float16", True)])
def test_classes_and_prototypes_in_every_memory_order(
    backend, order, form, dtype, logits
):
    settings = {"form": form, "order": order, "dtype": dtype, "logits": logits}
    model = Model(task="segment", classes=70, bins=9, **settings)
    assert len(model.check(backend, iou=0.9)) > 10


@pytest.mark.parametrize("nms", ["exact", "fast"])
def test_many_rotated_boxes(backend, nms):
    model = Model("distances", "obb", size=(224, 256), classes=2, logits=True)
    assert len(model.check(backend, conf=0, max_det=5000, nms=nms)) > 300


@pytest.mark.parametrize("coding", ["distribution", "distances", "xywh"])
def test_values_that_are_not_finite_never_become_boxes(backend, coding):
    model = Model(coding, "obb", form="columns")
    layout, (tensor,) = model.layout(), model.stored.outputs
    clean = len(model.expected(iou=1))
    finest = model.stored.levels[0]
    for cell in range(48):
        role, first = [("box", 0), ("classes", -8), ("angle", -1)][cell % 3]
        junk = [np.nan, np.inf, -np.inf, np.nan][cell % 4]
        finest[role][0, 0].flat[cell] = tensor[0, first, cell] = junk
    (found,) = Postprocessor(layout, backend, iou=1)([tensor])
    assert 0 < len(found) < clean
    oracle.assert_matches(found, model.expected(iou=1))


def test_boxes_turned_inside_out_overlap_nothing(backend):
    model = Model("distances", classes=2, form="columns")
    layout, (tensor,) = model.layout(), model.stored.outputs
    tensor[0, 0] -= 5
    (found,) = Postprocessor(layout, backend, iou=0)([tensor])
    assert len(found) == len(model.expected(iou=1))


@pytest.mark.parametrize("picture", [(300, 200), (17, 31)])
@pytest.mark.parametrize("task", TASKS[1:])
def test_extras_are_mapped_to_the_picture(backend, task, picture):
    model = Model("distances", task)
    box = Letterbox.fit(picture, model.size)
    (found,) = Postprocessor(model.layout(), backend)(
        model.stored.outputs, letterboxes=[box]
    )
    rows, pad = model.expected(), np.array([box.pad_left, box.pad_top])
    assert len(found) == len(rows) > 5
    if task == "pose":
        points = rows[:, 6:].reshape(-1, *KEYPOINTS)
        points[..., :2] = ((points[..., :2] - pad) / box.gain).clip(0, picture[::-1])
        np.testing.assert_allclose(found.keypoints, points, atol=1e-3)
    elif task == "obb":
        rows[:, :4] = (rows[:, :4] - np.tile(pad, 2)) / box.gain
        oracle.assert_matches(found, rows)
    else:
        assert found.mask.any()
        for mask, corners, row in zip(found.mask, found.xyxy, rows):
            place = picture, box.gain, pad[::-1]
            oracle.assert_mask(mask, model.mask_logits(0, row, corners, *place))


@pytest.mark.parametrize("task", TASKS[1:])
def test_results_outlive_the_next_call_and_the_tensors(backend, task):
    model = Model(task=task)
    post = Postprocessor(model.layout(), backend)
    (first,), (second,) = post(model.stored.outputs), post(model.stored.outputs)
    name = {"segment": "mask", "pose": "keypoints", "obb": "xywhr"}[task]
    expected = getattr(first, name).copy()
    post(replace(model, seed=1).stored.outputs)
    for output in model.stored.outputs:
        output.fill(0)
    np.testing.assert_array_equal(getattr(second, name), expected)
