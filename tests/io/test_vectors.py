import h5py
import numpy as np
import pytest
from scipy.io import savemat

from slempose import FormatError, InputError
from slempose.io.vectors import is_vector_file, read_vectors

VALUES = np.array([[0.5, -1.25, 3.0], [2.0, 0.125, -4.5]])


def write_texmex(path, values):
    path.write_bytes(b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in values))
    return path


@pytest.mark.parametrize("dtype", ["<f2", ">f8", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_type_and_layout_is_mapped_read_only(tmp_path, dtype, order):
    np.save(tmp_path / "v.npy", VALUES.astype(dtype, order=order))
    values = read_vectors(tmp_path / "v.npy").values
    np.testing.assert_array_equal(values, VALUES.astype(dtype))
    assert not values.flags.writeable


@pytest.mark.parametrize("array", [np.zeros((2, 2, 2)), np.zeros((0, 3)), VALUES + 1j, np.array([[{}]])])
def test_npy_that_is_not_a_real_matrix_is_refused(tmp_path, array):
    np.save(tmp_path / "v.npy", array)
    with pytest.raises(FormatError, match=r"v\.npy"):
        read_vectors(tmp_path / "v.npy")


@pytest.mark.parametrize(("suffix", "dtype"), [(".fvecs", "<f4"), (".ivecs", "<i4"), (".bvecs", "u1")])
def test_texmex(tmp_path, suffix, dtype):
    values = np.abs(VALUES).astype(dtype)
    np.testing.assert_array_equal(read_vectors(write_texmex(tmp_path / f"v{suffix}", values)).values, values)


def test_texmex_rows_of_unequal_length_are_refused(tmp_path):
    path = write_texmex(tmp_path / "v.fvecs", [np.ones(1, "f4"), np.ones(3, "f4")])
    with pytest.raises(FormatError, match="row 1"):
        read_vectors(path)


@pytest.mark.parametrize("transposed", [False, True])
def test_matlab_names_give_ids_and_orientation(tmp_path, transposed):
    names = np.array(["a.jpg", "é.jpg"], object)
    savemat(tmp_path / "v.mat", {"x": VALUES.T if transposed else VALUES, "names": names, "count": 2})
    vectors = read_vectors(tmp_path / "v.mat")
    np.testing.assert_array_equal(vectors.values, VALUES)
    assert vectors.ids == ["a.jpg", "é.jpg"]


def test_matlab_with_two_matrices_needs_a_choice(tmp_path):
    savemat(tmp_path / "v.mat", {"a": VALUES, "b": 2 * VALUES})
    with pytest.raises(InputError, match=r"a, b: choose one, as .*v\.mat:a"):
        read_vectors(tmp_path / "v.mat")
    with pytest.raises(InputError, match="no matrix 'c'"):
        read_vectors(tmp_path / "v.mat:c")
    assert is_vector_file(tmp_path / "v.mat:b")
    np.testing.assert_array_equal(read_vectors(tmp_path / "v.mat:b").values, 2 * VALUES)


def test_matlab_73_is_transposed_back(tmp_path):
    with h5py.File(tmp_path / "v.mat", "w", userblock_size=512) as file:
        file.create_dataset("x", data=VALUES.T).attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("text", data=np.ones((4, 2), "u2")).attrs["MATLAB_class"] = np.bytes_("char")
    np.testing.assert_array_equal(read_vectors(tmp_path / "v.mat").values, VALUES)


@pytest.mark.parametrize(
    ("text", "ids", "groups"),
    [
        ("0.5,-1.25,3\n2,0.125,-4.5\n", None, None),
        ("0.5 -1.25  3\n 2 0.125 -4.5 \n", None, None),
        ("0,1,2\n0.5,-1.25,3\n2,0.125,-4.5", None, None),
        (",0,1,2\n7,0.5,-1.25,3\n8,2,0.125,-4.5", ["7", "8"], None),
        ("\ufeffid;a;b;c\r\n007;0,5;-1,25;3\r\n\r\n8;2;0,125;-4,5\r\n", ["007", "8"], None),
        ('My vectors\n\n"a, b",0.5,-1.25,3\nc,2,0.125,-4.5\n', ["a, b", "c"], None),
        ("a\tb\tc\tLabel\n0.5\t-1.25\t3\t1\n2\t0.125\t-4.5\t2\n", None, ["1", "2"]),
        ("p,cat,0.5,-1.25,3\nq,dog,2,0.125,-4.5\n", ["p", "q"], ["cat", "dog"]),
        ("2007_000032,0.5,-1.25,3\n2007_000033,2,0.125,-4.5\n", ["2007_000032", "2007_000033"], None),
        ("sp|1,0.5,-1.25,3\nsp|2,2,0.125,-4.5\n", ["sp|1", "sp|2"], None),
        ("a;b,0.5,-1.25,3\nc;d,2,0.125,-4.5\n", ["a;b", "c;d"], None),
        ('"a[1,2,3]",0.5,-1.25,3\nb,2,0.125,-4.5\n', ["a[1,2,3]", "b"], None),
        (",v,v,v\n,0,1,2\na,0.5,-1.25,3\nb,2,0.125,-4.5\n", ["a", "b"], None),
        ("a|0,5|-1,25|3,0\nb|2,0|0,125|-4,5\n", ["a", "b"], None),
    ],
)
def test_tables(tmp_path, text, ids, groups):
    (tmp_path / "v.csv").write_bytes(text.encode())
    vectors = read_vectors(tmp_path / "v.csv")
    np.testing.assert_array_equal(vectors.values, VALUES)
    assert (vectors.ids, vectors.groups) == (ids, groups)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5\n", "line 2: 2 columns"),
        ("1,2,3\n\n4,x,6\n", "line 3, column 2: 'x'"),
        ("1,,3\n4,5,6\n", "line 1, column 2"),
        ("a,b\n", "no rows"),
        ("id,a,b\nx,3,4\n\ny,nan,5\n", "line 4, column 2: 'nan'"),
        ("id,a,b\nx,1,2\ny,4,5\nEnd of report\n", "line 4: 1 columns"),
        ("id,a,b\nx,,\ny,4,5\nz,7,8\n", "line 2, column 2: the cell is empty"),
        ("x,NA,NA\ny,4,5\nz,7,8\n", "line 1, column 2: 'NA'"),
        ('file,width,embedding\na,640,"[0.1, -2e-3, 3]"\nb,800,"[4, 5, 6]"\n', "column 3: .* a list"),
        ("id;embedding\n1;[ 0.1 -0.2  0.3]\n2;[ 0.4  0.5  0.6]\n", "column 2: .* a list"),
    ],
)
def test_table_errors_name_the_place(tmp_path, text, message):
    (tmp_path / "v.csv").write_text(text)
    with pytest.raises(FormatError, match=message):
        read_vectors(tmp_path / "v.csv")


@pytest.mark.parametrize("suffix", [".npy", ".fvecs", ".mat"])
def test_truncated_files_are_refused(tmp_path, suffix):
    path = tmp_path / f"v{suffix}"
    write = {".npy": np.save, ".fvecs": write_texmex, ".mat": lambda path, x: savemat(path, {"x": x})}
    write[suffix](path, VALUES.astype("f4"))
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(FormatError, match=path.name):
            read_vectors(path)


def test_missing_and_unknown_files(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_vectors(tmp_path / "v.mat")
    with pytest.raises(FormatError, match=r"use .*\.npy"):
        read_vectors(tmp_path / "v.pt")
    assert is_vector_file("v.pt")  # so that it gets that message, and is not called a bad picture


def test_real_files(data):
    assert read_vectors(data / "vectors/siftsmall_query.fvecs").values.shape == (100, 128)
    holidays = read_vectors(data / "holidays/Holidays128D.mat")
    assert holidays.values.shape == (1491, 128)
    assert sorted(holidays.ids) == (data / "holidays/holidays_images.dat").read_text().split()


@pytest.mark.parametrize(
    ("first", "message"),
    [("a,x,n/a,2,3", "line 2, column 3"), ("a,x,1,2,#N/A", "line 2, column 5"), ("a,x,(1),(2),3", "line 2")],
)
def test_a_bad_cell_in_the_first_row_makes_it_neither_a_title_nor_a_label(tmp_path, first, message):
    (tmp_path / "v.csv").write_text(f"id,group,f0,f1,f2\n{first}\nb,x,4,5,6\nc,y,7,8,9\n")
    with pytest.raises(FormatError, match=message):
        read_vectors(tmp_path / "v.csv")


def test_columns_headed_from_one_are_no_vector(tmp_path):
    (tmp_path / "v.csv").write_text("name,1,2,3\na,0.5,-1.25,3\nb,2,0.125,-4.5\n")
    np.testing.assert_array_equal(read_vectors(tmp_path / "v.csv").values, VALUES)


def test_a_vector_that_counts_up_is_no_second_header(tmp_path):
    (tmp_path / "v.csv").write_text("id,a,b\nx,1,2\ny,0.5,3\n")
    assert read_vectors(tmp_path / "v.csv").ids == ["x", "y"]


def test_a_table_in_another_encoding_names_the_line(tmp_path):
    (tmp_path / "v.csv").write_text("a,1,2\né,3,4\n", "latin-1")
    with pytest.raises(FormatError, match="line 2: not UTF-8"):
        read_vectors(tmp_path / "v.csv")


@pytest.mark.parametrize(
    ("header", "row", "ids", "groups"),
    [
        ("img,0,1,2", "{id},{values}", ["70", "71"], None),
        ("sku,1,2,3", "x{id},{values}", ["x70", "x71"], None),
        ("0,1,2,target", "{values},{id}", None, ["70", "71"]),
        (",file,0,1,2", "{id},x{id},{values}", ["x70", "x71"], None),
    ],
)
def test_data_frames_with_numbered_columns(tmp_path, header, row, ids, groups):
    rows = [row.format(id=70 + i, values=",".join(map(str, each))) for i, each in enumerate(VALUES)]
    (tmp_path / "v.csv").write_text("\n".join([header, *rows]))
    vectors = read_vectors(tmp_path / "v.csv")
    np.testing.assert_array_equal(vectors.values, VALUES)
    assert (vectors.ids, vectors.groups) == (ids, groups)


def table(tmp_path, text):
    (tmp_path / "v.csv").write_text(text)
    vectors = read_vectors(tmp_path / "v.csv")
    return vectors.values.tolist(), vectors.ids, vectors.groups


@pytest.mark.parametrize(
    ("text", "ids", "groups"),
    [
        ("id,a,b\nbolt,1,2\n# 2 pencil,3,5\n# a comment\n", ["bolt", "# 2 pencil"], None),
        ('id\ta\tb\nnail 2"\t1\t2\nnut\t3\t5\n', ['nail 2"', "nut"], None),
        ("category_id,name,a,b\n7,bolt,1,2\n7,nut,3,5\n", ["bolt", "nut"], ["7", "7"]),
        ("track,key,tempo\nfirst,1,2\nsecond,3,5\n", ["first", "second"], None),
        ("item,a,b\n1001,1,2\n1002,3,5\n", ["1001", "1002"], None),
        ("name,2019,2020\np,1,2\nq,3,5\n", ["p", "q"], None),
        (",0,1\n0,1,2\n1,3,5\n", ["0", "1"], None),
        ("# id,a,b\n8,1,2\n9,3,5\n", ["8", "9"], None),
        ("Export,,\nRows,2\n,,\nid,a,b\np,1,2\n,,\nq,3,5\n", ["p", "q"], None),
        ('id,a,b\np,"1,0","2,0"\nq,"3,0","5,0"\n', ["p", "q"], None),
        ("#1,1,2\n#2,3,5\n", ["#1", "#2"], None),
        ("image,1.0,2.0\ncat,3,5\n", ["image", "cat"], None),
        ("productId,a,b\n17,1,2\n4,3,5\n", ["17", "4"], None),
        ("idx,name,a,b\n0,p,1,2\n1,q,3,5\n", ["p", "q"], None),
        ("[CLS],1,2\n[SEP],3,5\n", ["[CLS]", "[SEP]"], None),
    ],
)
def test_no_row_vanishes_and_the_header_decides(tmp_path, text, ids, groups):
    assert table(tmp_path, text) == ([[1, 2], [3, 5]], ids, groups)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('id\ta\n"7 inch\t1\nbolt\t2\nnail 2"\t3\n', "line 2: a quote"),
        ("0,1,2\n12,40,7\n3,18,25\n", "line 1: it may be a header"),
        ("id\ta\tb\nbolt\t1,250\t0.5\nnail\t980\t0.25\n", "line 2, column 2: '1,250'"),
        ("id;a;b\nbolt;1,250;5\nnail;980;25\n", "line 2, column 2: '1,250'"),
        ("1,2,3\n12,40,7\n3,18,25\n", "line 1: it may be a header"),
        ("2010,2015,2017\n.5,.4,.7\n", "line 1: it may be a header"),
        ("leaf,1.5,2,3,4,5,6,7,8\noak,3,1,4,1,5,9,2,6\n", "line 1: it may be a header"),
        ("bolt,-,-\nnail,8,2\nnut,3,6\n", "line 1, column 2"),
        ("id,a,b\nbolt,1,2\n#tag,,\nnut,3,6\n", "line 3, column 2"),
        ("id,a,b\nbolt,1,2\n#tag,3\nnut,3,6\n", "line 3: 2 columns"),
        ("a,b,part\n.3,.1,17\n.1,.4,12\n.2,.6,40\n", "'part' may hold ids"),
        ("0,p,.3,.1\n1,q,.1,.4\n2,r,.1,.6\n", "first column may hold ids"),
        ("id,a,b\nAll,.4,.6\np,.1,.2\nq,.3,.4\n", "first row looks like totals"),
        ("0,5 1,5\n2,5 3,5\n", "line 1, column 2"),
        ("bolt,1\nnail,8,2,3\nnut,3,6,4\n", "line 1: 2 columns"),
        ("a,b,c\n1,True,2\n4,False,3\n", "line 2, column 2"),
        ("id,a,b\nbolt,1,2\n# 2 pencil,3,\nnut,3,6\n", "line 3, column 3"),
        ("bolt,,\nnail,0.8,0.2\nnut,0.3,0.6\n", "line 1"),
        ("id,a,b\nbolt,x,y\nnail,8,2\nnut,3,6\n", "line 2"),
        ("part,a,b\n1001,3,0\n2040,1,4\n1500,0,6\n", "'part' may hold ids"),
        ("7,.1,.2\n3,.3,.4\n9,.5,.7\n", "first column may hold ids"),
        ("id,a,b\np,.1,.2\nq,.3,.4\nSumme,.4,.6\n", "totals"),
        ("id,a,b\np,.1,.2\nq,.3,.4\nAverage,.2,.3\n", "totals"),
    ],
)
def test_a_table_with_two_readings_is_refused(tmp_path, text, message):
    with pytest.raises(FormatError, match=message):
        table(tmp_path, text)


def test_the_heading_that_an_error_advises_settles_it(tmp_path):
    rows = "1,.1\n2,.3\n3,.5\n"
    assert table(tmp_path, f"id,a\n{rows}")[1] == ["1", "2", "3"]
    assert table(tmp_path, f"x0,a\n{rows}")[0] == [[1, 0.1], [2, 0.3], [3, 0.5]]


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[f"run/{name}"] = np.char.encode(array) if array.dtype.kind == "U" else array


def save_parquet(path, **arrays):
    columns = {name: list(array) for name, array in arrays.items()}
    pytest.importorskip("pyarrow.parquet").write_table(pytest.importorskip("pyarrow").table(columns), path)


SAVERS = {"npz": np.savez_compressed, "h5": save_hdf5, "parquet": save_parquet}


@pytest.mark.parametrize("suffix", SAVERS)
def test_named_arrays_give_vectors_ids_and_groups(tmp_path, suffix):
    path, ids = tmp_path / f"v.{suffix}", np.array(["a.jpg", "é.jpg"])
    SAVERS[suffix](path, labels=np.array([4, 4]), x=VALUES, paths=ids, norms=np.ones(2))
    vectors = read_vectors(path)
    assert (vectors.values.tolist(), vectors.ids, vectors.groups) == (VALUES.tolist(), list(ids), ["4", "4"])
    SAVERS[suffix](path, x=VALUES, y=2 * VALUES)
    with pytest.raises(InputError, match=r"x.*y"):
        read_vectors(path)
    assert (read_vectors(f"{path}:{'run/' * (suffix == 'h5')}y").values == 2 * VALUES).all()
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(FormatError, match="damaged"):
        read_vectors(path)


def test_safetensors_in_bfloat16(tmp_path):
    halved = VALUES.astype(pytest.importorskip("ml_dtypes").bfloat16)
    pytest.importorskip("safetensors.numpy").save_file({"x": halved}, tmp_path / "v.safetensors")
    assert read_vectors(tmp_path / "v.safetensors").values.tolist() == VALUES.tolist()


def test_pickled_ids_are_not_dropped_in_silence(tmp_path):
    np.savez(tmp_path / "v.npz", x=VALUES, ids=np.array(["a", "b"], object))
    with pytest.raises(FormatError, match="'ids' is pickled"):
        read_vectors(tmp_path / "v.npz")
