import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from edgepost.errors import InputError, OptionError
from edgepost.files import SAMPLE
from edgepost.sources.dumps import read_dumps
from edgepost.sources.recordings import read_recording

CODES = np.arange(-12, 12, dtype=np.int8).reshape(1, 2, 3, 4)


@pytest.fixture
def save(tmp_path):
    def write(name, *arrays):
        path = tmp_path / name
        if path.suffix == ".npz":
            np.savez(path, *arrays)
        elif path.suffix == ".npy":
            np.save(path, *arrays)
        else:
            path.write_bytes(b"".join(array.tobytes() for array in arrays))
        return path

    return write


@pytest.mark.parametrize("form", ["npz", "npy", "flat", "raw", "joined"])
def test_every_form_gives_the_recordings_frame(save, form):
    recording = read_recording(SAMPLE)
    specs, outputs = recording.specs, recording.outputs
    paths = {
        "npz": lambda: [SAMPLE],
        "npy": lambda: [save(f"{i}.npy", a) for i, a in enumerate(outputs)],
        "flat": lambda: [save(f"{i}.npy", a.ravel()) for i, a in enumerate(outputs)],
        "raw": lambda: [save(f"{i}.RAW", a) for i, a in enumerate(outputs)],
        "joined": lambda: [save("all.bin", *outputs)],
    }[form]()
    found, arrays = read_dumps(
        paths,
        shapes=[] if form in ("npz", "npy") else [spec.shape for spec in specs],
        scales=[spec.scale for spec in specs],
        zero_points=[-128],
    )
    assert [replace(a, name=b.name) for a, b in zip(found, specs)] == [*specs]
    assert len({spec.name for spec in found}) == len(specs)
    np.testing.assert_equal(arrays, outputs)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
def test_a_raw_files_size_settles_its_type(save, dtype):
    (spec,), (array,) = read_dumps([save("a.dat", CODES.astype(dtype))], [CODES.shape])
    assert (spec.dtype, spec.scale, spec.zero_point) == (dtype, None, None)
    np.testing.assert_equal(array, CODES)


def test_joined_tensors_of_different_types(save):
    parts = [np.uint8([1, 2, 250]), np.float32([[0.5, 7]])]
    path = save("a.bin", *parts)
    specs, arrays = read_dumps([path], [(3,), (1, 2)], ["uint8", "float32"], [0.1])
    assert [spec.scale for spec in specs] == [0.1, None]
    assert arrays[1].flags.aligned
    np.testing.assert_equal(arrays, parts)


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
@pytest.mark.parametrize("dtype", ["<f8", ">f8", ">f4"])
def test_foreign_arrays_become_plain(save, suffix, dtype):
    path = save(f"a{suffix}", np.asfortranarray(CODES.astype(dtype)))
    (spec,), (array,) = read_dumps([path], axes=["NCHW"])
    assert (spec.dtype, spec.axes) == ("float32", "nchw")
    assert array.data.tobytes("A") == CODES.astype(np.float32).tobytes()


def test_bytes_saved_with_the_wrong_sign(save):
    _, (array,) = read_dumps([save("a.npy", CODES.view("u1"))], dtypes=["int8"])
    np.testing.assert_equal(array, CODES)


def test_equal_names_are_numbered(save):
    specs, _ = read_dumps([save("a.npz", CODES), save("b.npz", CODES, CODES)])
    assert [spec.name for spec in specs] == ["arr_0-1", "arr_0-2", "arr_1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scales": [1, 1]}, "--scale has 2 values for 3 tensor"),
        ({"zero_points": [0] * 4}, "--zero-point has 4 values for 3 tensor"),
        ({"scales": [0]}, "--scale of 'arr_0' is 0"),
        ({"zero_points": [128]}, "--zero-point of int8 'arr_0' is 128.*-128 to 127"),
        ({"dtypes": ["object"]}, "--dtype is 'object'; expected one of int8"),
        ({"dtypes": ["float32"]}, r"'arr_0' in .*a\.npz holds int8"),
        ({"shapes": [(5, 5)]}, "24 values against 25"),
        ({"shapes": [(-1, 4)]}, "An axis of --shape is -1"),
        ({"shapes": [(1, 4, 2, 3)]}, "Only flat arrays"),
        ({"axes": ["chw"]}, "--axes is 'chw'.*nchw"),
    ],
)
def test_bad_options(save, options, message):
    with pytest.raises(OptionError, match=message):
        read_dumps([save("a.npz", CODES, CODES, CODES)], **options)


def test_a_raw_file_needs_a_shape_that_fits(save):
    path = save("a.bin", CODES)
    with pytest.raises(OptionError, match=r"a\.bin holds 24 bytes.*--shape"):
        read_dumps([path])
    with pytest.raises(InputError, match=r"24 bytes.*5 as int8, 10 as float16, 20 as"):
        read_dumps([path], [(5,)])
    with pytest.raises(InputError, match=r"\[2\] \+ \[3\] needs 20 as float32"):
        read_dumps([path], [(2,), (3,)], ["float32"])


@pytest.mark.parametrize(
    ("name", "arrays", "message"),
    [
        ("a.npy", [np.array([{}])], "holds object values"),
        ("a.npy", [np.int16([1])], r"is int16 \[1\]"),
        ("a.npy", [np.float32(1)], r"is float32 \[\]"),
        ("a.npy", [np.zeros((0, 6))], r"is float64 \[0, 6\]"),
        ("a.npz", [], "holds no array"),
        ("a.npz", [CODES] * 257, "limit of 256 tensors"),
        ("a.txt", [CODES], "not a dump"),
    ],
)
def test_files_that_hold_no_frame(save, name, arrays, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_dumps([save(name, *arrays)])


def test_a_header_that_claims_too_much(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "|i1", "fortran_order": False, "shape": (1 << 20, 1 << 20)}
    np.lib.format.write_array_header_1_0(header, claim)
    (tmp_path / "a.npy").write_bytes(header.getvalue() + bytes(5))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match=f"claims {1 << 40} bytes, and 5 follow"):
            read_dumps([tmp_path / name])


def test_the_limit_is_on_unpacked_bytes_of_all_files(save, tmp_path, monkeypatch):
    monkeypatch.setattr("edgepost.sources.arrays.MAX_TENSOR_BYTES", 1 << 20)
    np.savez_compressed(tmp_path / "a.npz", np.zeros(1 << 20, "f4"))
    half = save("a.bin", np.zeros(600_000, "i1"))
    for paths in ([tmp_path / "a.npz"], [half, half]):
        with pytest.raises(InputError, match=r"over the limit .* 1 MiB"):
            read_dumps(paths)
