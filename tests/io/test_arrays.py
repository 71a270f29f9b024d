import numpy as np
import pytest

from slempose import InputError
from slempose.io.arrays import as_array, as_vectors

VALUES = np.array([[0.5, -1.25, 3.0], [2.0, 0.125, -4.5]], np.float32)


def test_an_array_is_not_copied():
    assert as_array(VALUES) is VALUES


def test_tensors_of_any_kind():
    tensor = pytest.importorskip("torch").tensor(VALUES, requires_grad=True)
    for values in (tensor, tensor.bfloat16(), list(tensor)):
        array = as_array(values)
        assert array.dtype == np.float32 and (array == VALUES).all()


def test_data_frames_give_their_dimensions_ids_and_groups():
    pd = pytest.importorskip("pandas")
    wide, column = pd.DataFrame(VALUES, columns=list("abc")), pd.Series(list(VALUES))
    frames = [
        (wide, None, None),
        (column, None, None),
        (wide.astype("Float32"), None, None),
        (wide.assign(id=[7, 9], label=["x", "y"]), ["7", "9"], ["x", "y"]),
        (wide.set_axis(["p", "q"]), ["p", "q"], None),
        (wide.assign(sku=[7, 9]).set_index("sku"), ["7", "9"], None),
        (pd.DataFrame({"width": [640, 800], "file": ["p", "q"], "embedding": column}), ["p", "q"], None),
    ]
    for frame, ids, groups in frames:
        vectors = as_vectors(frame)
        assert as_array(frame).tolist() == vectors.values.tolist() == VALUES.tolist()
        assert (vectors.ids, vectors.groups) == (ids, groups)
    with pytest.raises(InputError, match="'part' may hold ids"):
        as_vectors(pd.DataFrame({"part": [5, 9, 7], "a": [0.1, 0.2, 0.4]}))
    with pytest.raises(InputError, match="'x' differ in length"):
        as_array(pd.DataFrame({"x": [VALUES[0], VALUES[1, :2]]}))
