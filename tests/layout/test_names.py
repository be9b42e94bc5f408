import pytest

from edgepost import EdgepostError, TensorSpec, infer_layout

NAMES = ("no", "traffic light", "007", "café")


def fitting_names(names, classes):
    spec = TensorSpec("stock", (1, 25200, 5 + classes), "float32")
    return infer_layout([spec], (640, 640), names=names, task="detect").names


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".txt", "no\ntraffic light\n007\ncafé"),
        (".names", "\ufeffno \r\n\r\n traffic light\r\n007\t\r\ncafé\r\n\r\n"),
        (".txt", "no\ntraffic\u00a0light\n007\ncafé"),
        (".txt", "2: 007\n3: café\n0: no\n1: traffic light\n"),
        (".txt", "0: no\n1: traffic light\n2: 007\n3: café\n"),
        (".txt", "0  no\n1\ttraffic light\n2 007\n3 café\n"),
        (".txt", "1 no\n2 traffic light\n3 007\n4 café\n"),
        (".yaml", "nc: 4\nnames: [no, traffic light, 007, café]"),
        (".YML", "names:\n  3: café\n  0: no\n  1: traffic light\n  2: 007\n"),
        (".json", '\ufeff["no", "traffic light", "007", "caf\\u00e9"]'),
        (".json", '{"1": "traffic light", "0": "no", "2": "007", "3": "café"}'),
    ],
)
def test_files_as_people_save_them(tmp_path, suffix, text):
    path = tmp_path / f"labels{suffix}"
    path.write_bytes(text.encode())
    assert fitting_names(path, 4) == NAMES


def test_names_that_merely_start_with_numbers_stay_whole(tmp_path):
    (tmp_path / "coins.txt").write_text("1 euro\n2 euro\n")
    assert fitting_names(tmp_path / "coins.txt", 2) == ("1 euro", "2 euro")


@pytest.mark.parametrize(
    ("suffix", "data", "message"),
    [
        (".txt", b"", "holds 0 class name"),
        (".txt", b"background\na\nb", "holds 3 class name.*2 classes"),
        (".txt", "a\ncafé".encode("latin-1"), "Save it as UTF-8"),
        (".txt", "a\nb".encode("utf-16"), "Save it as UTF-8"),
        (".txt", b"a\n\x1b[2Jb", "control characters"),
        (".txt", b"a\n" * (3 << 20), "limit of 4 MiB"),
        (".yaml", b"names: [a, b", "not valid YAML"),
        (".yaml", b"names: {0: a, 2: b}", "no name for class 1"),
        (".yaml", b"names: {0: a, 1: b, 1: c}", "'1' is given twice"),
        (".yaml", b"names: coco.names", "no list of class names"),
        (".json", b'["a", null]', "no plain text as name of class 1"),
        (".json", b'{"0": "a", "1": "b", "1": "c"}', "'1' is given twice"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_the_cause(tmp_path, suffix, data, message):
    path = tmp_path / f"labels{suffix}"
    path.write_bytes(data)
    with pytest.raises(EdgepostError, match=message):
        fitting_names(path, 2)
