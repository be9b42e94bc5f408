from pathlib import Path

import pytest

from edgepost import EdgepostError
from edgepost.evaluation.classes import match_classes
from edgepost.evaluation.dataset import Dataset, Picture, Truth


def matched(ours, theirs):
    """A name with ! is not wanted by the user, or has no objects in the data set."""
    ours, theirs = ours.split(), theirs.split()
    truths = [
        Truth(i, (0, 0, 1, 1)) for i, name in enumerate(theirs) if "!" not in name
    ]
    names = tuple(name.strip("!") for name in theirs)
    dataset = Dataset(Path("data"), [Picture(Path("a.jpg"), truths)], names)
    wanted = ["!" not in name for name in ours]
    return match_classes("model", [name.strip("!") for name in ours], wanted, dataset)


@pytest.mark.parametrize(
    ("ours", "theirs", "categories", "note"),
    [
        ("cat dog", "dog cat", {0: 1, 1: 0}, ""),
        ("Hot_Dog sofa", "couch hotdog", {0: 1, 1: 0}, ""),
        ("cat dog cow", "background! dog", {1: 1}, ""),
        ("crane crane", "crane crane", {0: 0, 1: 1}, ""),
        ("1-2 12", "12 1-2", {0: 1, 1: 0}, ""),
        ("dog", "cat dog", {0: 1}, "no such class: cat"),
        ("cat! dog", "kitten dog", {1: 1}, "no such class: kitten"),
        ("class0 class1", "dog cat", {0: 0, 1: 1}, "model has no class names"),
        ("cat dog", "class0 class1", {0: 0, 1: 1}, "data has no class names"),
    ],
)
def test_classes_that_match(ours, theirs, categories, note):
    matching = matched(ours, theirs)
    assert matching.categories == categories
    assert [note in each for each in matching.notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ("cat dog", "kitten dog", "'kitten'.*'cat'.*--names"),
        ("class0 class1", "cat dog cow", "--names"),
        ("cat dog", "class0", "Add the names"),
        ("crane crane dog", "dog crane", "two classes named 'crane'"),
        ("cat dog!", "cat! dog", "nothing can be scored"),
    ],
)
def test_doubt_is_an_error(ours, theirs, message):
    with pytest.raises(EdgepostError, match=message):
        matched(ours, theirs)
