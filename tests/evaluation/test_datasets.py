from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from edgepost import EdgepostError
from edgepost.evaluation.opening import open_dataset
from edgepost.mark import marked
from tests.evaluation.sets import write, write_coco

NAMES = "\nnames: [red, blue]\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.JPG", "deep/b.png", "._a.JPG", "notes.md"):
        write(f"set/valid/images/{name}")
    write("set/valid/labels/deep/b.txt", "1 0.5 0.5 0.2 0.4\n")
    write("set/list.txt", "./valid/images/a.JPG\r\n\r\nvalid\\images\\deep\\b.png\r\n")


def opened(file, split=None, images=None):
    return open_dataset(Path(file), split, images and Path(images), True)


@pytest.mark.parametrize(
    ("file", "text", "split"),
    [
        ("set/data.yaml", "val: valid/images", None),
        ("set/data.yaml", "val: ../valid/images", None),
        ("set/data.yaml", "val: valid\\images\\", None),
        ("set/data.yaml", "val: [valid/images/deep, valid/images]", None),
        ("set/data.yaml", "val: list.txt", None),
        ("set/data.yaml", "val: absent\ntest: valid", "test"),
        ("set/data.yaml", "path: /content/elsewhere\nval: valid/images", None),
        ("configs/data.YML", "path: ../set\nval: valid/images", None),
    ],
)
def test_ways_to_name_the_pictures(file, text, split):
    background, labelled = opened(write(file, text + NAMES), split).pictures
    assert (background.path.name, background.truths) == ("a.JPG", [])
    assert labelled.path.is_file()
    (truth,) = labelled.truths
    assert truth.category == 1
    assert_allclose(truth.box, [0.4, 0.3, 0.2, 0.4])


def test_an_upper_case_label_file_counts_and_a_saved_picture_does_not():
    Path("set/valid/labels/deep/b.txt").rename("set/valid/labels/deep/b.TXT")
    Path("set/valid/images/a-2.jpg").write_bytes(marked(bytes(30)))
    pictures = opened(write("set/d.yaml", "val: valid/images" + NAMES)).pictures
    assert [len(picture.truths) for picture in pictures] == [0, 1]


def test_a_loop_of_links_is_followed_once():
    Path("set/valid/images/deep/up").symlink_to("..")
    assert len(opened(write("set/d.yaml", "val: valid/images" + NAMES)).pictures) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("test: valid" + NAMES, "has no `val`.*--split test"),
        ("val: absent" + NAMES, "there is no set/absent"),
        ("val: valid/labels" + NAMES, "holds no pictures"),
        ("val: valid/images/a.JPG" + NAMES, "Expected label files such as"),
        ("val: valid/labels/deep/b.txt" + NAMES, "Line 1 .* names no picture"),
        ("val: valid", "neither `names` nor `nc`"),
        ("val: valid\nnc: 3" + NAMES, "2 names, but nc is 3"),
        ("val: valid\nnc: 1", r"b\.txt has an object of class 1"),
        ("val: valid\nkpt_shape: 17" + NAMES, "kpt_shape is 17"),
        ("- red", "is no data.yaml"),
    ],
)
def test_a_faulty_data_yaml_is_explained(text, message):
    with pytest.raises(EdgepostError, match=message):
        opened(write("set/data.yaml", text))


@pytest.mark.parametrize(
    ("file", "folder"),
    [
        ("annotations/instances_val2017.json", "val2017"),
        ("annotations/instances_val2017.json", "images/val2017"),
        ("valid/_annotations.coco.json", "valid"),
        ("export/labels.json", "export/data"),
    ],
)
def test_coco_pictures_in_the_usual_places(file, folder):
    picture = write(f"{folder}/a.png")
    assert opened(write_coco(file)).pictures[0].path.samefile(picture)


def test_coco_pictures_elsewhere():
    def on_windows(data):
        data["images"][0]["file_name"] = "C:\\uploads\\a.png"

    file, picture = write_coco("set/a.json", on_windows), write("far/a.png")
    with pytest.raises(EdgepostError, match="--images"):
        opened(file)
    assert opened(file, images="far").pictures[0].path == picture


def test_the_parent_category_of_roboflow_is_no_class():
    def add_parent(data):
        data["categories"][0]["supercategory"] = "red"
        data["categories"].append({"id": 0, "name": "red", "supercategory": "none"})

    dataset = open_dataset(write_coco("a.json", add_parent), None, None, False)
    assert dataset.names == ("blue", "red")


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("annotations", {"bbox": [1, 2, 3]}, "Entry 1 of the annotations.*bbox"),
        ("annotations", {"bbox": [1, 2, 3, None]}, "bbox"),
        ("annotations", {"category_id": 9}, "category_id is 9, which is not listed"),
        ("annotations", {"image_id": 9}, "image_id is 9"),
        ("annotations", {"iscrowd": "maybe"}, "iscrowd"),
        ("images", {"id": "b"}, "an earlier one has the id 'b'"),
        ("images", {"file_name": None}, "file_name"),
        ("categories", {"name": None}, "no plain text as name"),
    ],
)
def test_faulty_annotations_are_explained(key, change, message):
    with pytest.raises(EdgepostError, match=message):
        opened(write_coco("a.json", lambda data: data[key][0].update(change)))


def test_limits(monkeypatch):
    monkeypatch.setattr("edgepost.evaluation.limits.MAX_PICTURES", 1)
    for file in (write_coco("a.json"), write("set/a.yaml", "val: valid" + NAMES)):
        with pytest.raises(EdgepostError, match="limit of 1 pictures"):
            opened(file)
    with Path("a.json").open("wb") as large:
        large.truncate(65 << 20)
    with pytest.raises(EdgepostError, match="limit of 64 MiB"):
        opened("a.json")


def test_numbers_that_were_saved_as_text():
    def as_text(data):
        data["annotations"][0].update(bbox=[*"1234"], category_id="7", area="6.5")

    dataset = open_dataset(write_coco("a.json", as_text), None, None, False)
    (truth,) = dataset.pictures[0].truths
    assert (truth.category, truth.box, truth.area) == (1, [1, 2, 3, 4], 6.5)
