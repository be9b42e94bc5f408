"""All that can keep a model from the NPU, and the .rknn reader."""

import random

import pytest

from edgepost import Detector, EdgepostError
from edgepost.board import find_board
from edgepost.files import SAMPLE
from edgepost.runtimes.rknn import diagnosis
from edgepost.runtimes.rknn.file import RknnFile
from tests import npu as standin
from tests.helpers import python
from tests.recorded import DATA

FILES = DATA / "rknn"


def command(*arguments, **environment):
    code = f"from edgepost.cli import main; main({[*map(str, arguments)]})"
    ran = python(code, **environment)
    assert ran.returncode == 1
    assert "Traceback" not in ran.stderr
    return ran.stderr


def test_one_message_lists_all_that_is_missing():
    model = FILES / "rk3568_2.5.0.rknn"
    message = command(
        "run", "--board", "rk3588", "--runtime", "rknnlite", "--model", model
    )
    for remedy in [
        "to /usr/lib/",
        "target_platform='rk3588'",
        "pip install rknn-toolkit-lite2",
        "--privileged",
        "Rockchip's kernel",
    ]:
        assert remedy in message


def test_a_container_that_hides_the_board(make_npu):
    with pytest.raises(EdgepostError, match=r"(?s)board='rk3588'.*--privileged"):
        Detector(make_npu([SAMPLE]).model)


def test_the_device_tree_outweighs_the_named_board(tmp_path):
    (tmp_path / "proc/device-tree").mkdir(parents=True)
    (tmp_path / "proc/device-tree/compatible").write_text("x,y\0rockchip,rk3566\0")

    def problems(name, board):
        model = RknnFile.read(FILES / name)
        return " ".join(diagnosis.model_problems(model, find_board(board), tmp_path))

    assert not problems("rk3568_2.5.0.rknn", "rk3568")
    wrong = problems("i8_2.5.0.rknn", "rk3588")
    assert "This is an rk3566" in wrong
    assert "built for rk3588" in wrong


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"version": "1.4.0"}, "1.4.0 is too old for a model from rknn-toolkit2 2.3.2"),
        ({"platform": "rk3576"}, "built for rk3576, and the board is an rk3588"),
        ({"fail": {"rknn_init": (1, -6)}}, "probably too old"),
        ({"fail": {"rknn_init": (1, -13)}}, "target_platform='rk3588'"),
        ({"fail": {"rknn_init": (1, -10)}}, "Update the board's kernel"),
        ({"fail": {"rknn_init": (1, -1)}}, "(?s)/dev/dri.*driver is not loaded"),
        ({"fail": {"rknn_set_core_mask": (3, -77)}}, "-77 .an unlisted code"),
        *(
            ({"fail": {f"rknn_query:{command}": (1, -5)}}, "rknn_query failed with -5")
            for command in (0, 1, 2, 5)
        ),
    ],
    ids=str,
)
def test_a_model_that_does_not_load(make_npu, scenario, message):
    with pytest.raises(EdgepostError, match=message):
        Detector(make_npu([SAMPLE], **scenario).model, "rk3588")


def test_an_old_library_is_known_by_what_it_lacks(make_npu, tmp_path):
    old = standin.build(tmp_path / "old", without=["rknn_mem_sync"])
    model = make_npu([SAMPLE], fail={"rknn_init": (1, -1)}).model
    arguments = "run", "--board", "rk3588", "--model", model
    assert "too old" in command(*arguments, LD_LIBRARY_PATH=str(old.parent))


def test_rknnlites_minus_one_is_an_error(make_npu):
    model = make_npu([SAMPLE], fail={"rknn_init": (2, -1)}).model
    with pytest.raises(EdgepostError, match="RKNNLite does not start"):
        Detector(model, "rk3588", runtime="rknnlite")


def test_contexts_that_cannot_be_duplicated_are_loaded_anew(make_npu):
    npu = make_npu([SAMPLE], fail={"rknn_dup_context": (1, -1)})
    with Detector(npu.model, "rk3588"):
        assert len(npu.calls("rknn_init")) == 3


@pytest.mark.parametrize("runtime", ["rknn", "rknnlite"])
@pytest.mark.parametrize("function", ["inputs_set", "run", "outputs_get"])
def test_a_failed_frame_is_an_error_and_never_the_one_before(
    make_npu, runtime, function
):
    npu = make_npu([SAMPLE], fail={f"rknn_{function}": (6, -2, 1)})
    with Detector(npu.model, "rk3588", runtime=runtime, workers=1) as detector:
        stream = detector.stream([npu.frame(0)] * 20)
        assert [len(next(stream)) for _ in range(4)] == [4] * 4  # the first was set-up
        with pytest.raises(EdgepostError, match=r"a timeout|RKNNLite fails"):
            next(stream)
        assert len(detector(npu.frame(0))) == 4


def test_real_files_are_read():
    file = RknnFile.read(FILES / "i8_2.5.0.rknn")
    assert (file.format, file.toolkit, file.targets) == (6, "2.5.0", ("rk3588",))
    for each in (file, RknnFile.read(FILES / "dyn_2.5.0.rknn")):
        box, scores, _ = each.outputs()
        assert (box.name, box.shape[:2], box.dtype) == ("zbox", (1, 64), "int8")
        assert scores.zero_point == -128
        assert 0 < scores.scale < 0.004
    assert RknnFile.read(FILES / "encrypted_2.3.2.rknn").outputs() is None


def test_a_real_models_scales_are_those_of_its_recordings(corpus, make_npu, edgepost):
    model = corpus / "models/yolov5n-sigmoid-rk3588.rknn"
    specs = make_npu([SAMPLE]).recordings[0].specs
    assert RknnFile.read(model).outputs() == [*specs]
    assert "person" in edgepost(f"run --board rk3588 --model {model}").out


def test_damaged_files_get_a_clear_error(tmp_path):
    whole, path = (FILES / "i8_2.5.0.rknn").read_bytes(), tmp_path / "x.rknn"
    for length in (9, 24, 70, 40_000, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(EdgepostError, match=r"x\.rknn is truncated"):
            RknnFile.read(path)
    dice, refused = random.Random(0), 0
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(200):
            data[dice.randrange(64, len(data) - 1700)] = dice.randrange(256)
        path.write_bytes(data)
        try:
            RknnFile.read(path).outputs()
        except EdgepostError:
            refused += 1
    assert refused
