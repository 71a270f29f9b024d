import io
import struct

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.TiffImagePlugin import AppendingTiffWriter

from slempose import FormatError, InputError, SlemposeWarning, read_image
from slempose.io.images import animation_frames, find_images, picture_info, write_image

# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.fixture
def picture(rng):
    """Blocks of flat colour, which survive JPEG."""
    return rng.integers(0, 256, (2, 3, 3), np.uint8).repeat(16, 0).repeat(16, 1)


def saved(path, image, **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(tmp_path, picture, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"jpg": {"quality": 100, "subsampling": 0}, "webp": {"lossless": True}}.get(suffix, {})
    path = saved(tmp_path / f"a.{suffix}", STORED[orientation](picture), exif=exif, **options)
    np.testing.assert_allclose(read_image(path), picture, atol=3)
    assert picture_info(path) == (48, 32, 1, None)
    with Image.open(path) as opened:
        np.testing.assert_allclose(read_image(opened), picture, atol=3)
    if suffix != "tif":
        np.testing.assert_allclose(read_image(path, upright=False), STORED[orientation](picture), atol=3)


@pytest.mark.parametrize("suffix", ["avif", "bmp", "gif", "jp2", "ppm"])
def test_the_rarer_formats(tmp_path, suffix):
    path = saved(tmp_path / f"a.{suffix}", Image.new("RGB", (8, 8), (200, 20, 10)))
    np.testing.assert_allclose(read_image(path)[4, 4], (200, 20, 10), atol=3)


def test_damaged_exif_is_ignored(tmp_path, picture):
    assert (read_image(saved(tmp_path / "a.png", picture, exif=b"Exif\0\0nonsense")) == picture).all()


@pytest.mark.parametrize(
    ("samples", "suffix", "expected"),
    [
        (np.uint8(77), "png", (77, 77, 77)),
        (np.bool_(True), "png", (255, 255, 255)),
        (np.uint16(77 * 257), "png", (77, 77, 77)),
        (np.uint16(77 * 257), "tif", (77, 77, 77)),
        (np.uint16(77 * 257), "pgm", (77, 77, 77)),
        (np.float32(0.2), "tif", (51, 51, 51)),
        (np.uint8([0, 0]), "png", (255, 255, 255)),
        (np.uint8([0, 0, 0, 0]), "png", (255, 255, 255)),
        (np.uint8([0, 100, 255, 51]), "png", (204, 224, 255)),
    ],
)
def test_files_and_arrays_agree(tmp_path, samples, suffix, expected):
    array = np.broadcast_to(samples, (5, 7, *samples.shape))
    for source in (array, saved(tmp_path / f"a.{suffix}", array), Image.fromarray(array)):
        pixels = read_image(source)
        assert (pixels.shape, pixels.dtype, pixels.flags.c_contiguous) == ((5, 7, 3), np.uint8, True)
        assert (pixels == expected).all()


@pytest.mark.parametrize(
    ("tag", "usual", "stated", "expected"),
    [(258, 16, 12, 0x33), (262, 1, 0, 255 - 0x33)],
    ids=["12 bits", "white is zero"],
)
def test_a_deep_grey_scan_is_read_as_its_tags_say(tmp_path, tag, usual, stated, expected):
    path = saved(tmp_path / "scan.tif", np.full((4, 4), 0x3333, np.uint16))
    old, new = (struct.pack("<HHIH", tag, 3, 1, value) for value in (usual, stated))
    path.write_bytes(path.read_bytes().replace(old, new))
    assert (read_image(path) == expected).all()


def test_a_turned_grey_tiff_is_the_same_by_path_and_opened(tmp_path, picture):
    path = saved(tmp_path / "a.tif", STORED[6](picture[..., 0]), tiffinfo={0x0112: 6})
    with Image.open(path) as opened:
        assert (read_image(opened) == picture[..., :1]).all() and opened.filename


def test_when_a_picture_was_taken(tmp_path, picture):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2019:05:04 13:02:01"
    assert str(picture_info(saved(tmp_path / "a.jpg", picture, exif=exif)).taken) == "2019-05-04 13:02:01"


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("is_grey", [False, True])
def test_fewer_bits_in_a_16_bit_file_have_their_usual_brightness(tmp_path, picture, bits, suffix, is_grey):
    picture = picture[..., [0, 0, 0]] if is_grey else picture
    deep = picture.astype(np.uint16) << (bits - 8) | (1 << bits - 8) - 1
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), deep[..., 0] if is_grey else deep[..., ::-1])
    for source in (path, deep):
        np.testing.assert_allclose(read_image(source), picture, atol=1)


def test_a_dark_picture_that_was_widened_stays_dark(picture):
    for factor in (256, 257):
        assert (read_image(picture.astype(np.uint16) // 8 * factor) == picture // 8).all()


def test_a_transparent_value_in_16_bit_grey_is_white(tmp_path):
    path = saved(tmp_path / "a.png", np.uint16([[0, 100 * 257]]), transparency=0)
    assert read_image(path)[0, :, 0].tolist() == [255, 100]


def test_a_png_with_a_large_colour_profile(tmp_path, picture):
    assert (read_image(saved(tmp_path / "a.png", picture, icc_profile=bytes(1_200_000))) == picture).all()


@pytest.mark.parametrize(("name", "tags"), [("a.NEF", {}), ("a.tif", {50706: b"\1\4\0\0"})])
def test_a_raw_files_preview_is_not_taken_for_the_picture(tmp_path, picture, name, tags):
    with pytest.raises(FormatError, match="raw files"):
        read_image(saved(tmp_path / name, picture, format="TIFF", tiffinfo=tags))


def test_16_bit_colour(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((2, 2, 3), (10 * 257, 20 * 257, 200 * 257), np.uint16))
    assert read_image(tmp_path / "a.png")[0, 0].tolist() == [200, 20, 10]


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_palette_with_a_transparent_entry(tmp_path, suffix):
    image = Image.frombytes("P", (2, 1), b"\0\1")
    image.putpalette([0, 0, 0, 10, 20, 30])
    pixels = read_image(saved(tmp_path / f"a.{suffix}", image, transparency=0))
    assert pixels.tolist() == [[[255, 255, 255], [10, 20, 30]]]


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_black_is_ink_and_not_alpha(tmp_path, suffix):
    path = saved(tmp_path / f"a.{suffix}", Image.new("CMYK", (8, 8), (0, 255, 255, 128)))
    np.testing.assert_allclose(read_image(path)[0, 0], (127, 0, 0), atol=3)


def test_arrays_of_any_layout_type_and_order(picture):
    picture.flags.writeable = False
    for same in (np.asfortranarray(picture), picture / 255, picture.astype(int), picture.astype(">u2") * 257):
        assert (read_image(same) == picture).all()
    assert (read_image(picture[..., ::-1], bgr=True) == picture).all()
    assert read_image(picture[:1, :1]).shape == (1, 1, 3)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((4, 4), 200.0), r"\[0, 1\]"),
        (np.full((4, 4), -1), r"\[0, 255\]"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.zeros((3, 8, 8), np.uint8), "last axis"),
        (np.zeros((0, 8, 3), np.uint8), "shape"),
        (np.zeros((4, 4), complex), "complex"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "limit"),
        (None, "NoneType"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(image, cause):
    with pytest.raises(InputError, match=cause):
        read_image(image)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_gives_its_frames_and_their_times(tmp_path, suffix):
    first, second = (Image.new("RGB", (4, 4), colour) for colour in ("black", "white"))
    path = saved(tmp_path / f"a.{suffix}", first, save_all=True, append_images=[second], duration=[50, 200])
    assert [(seconds, frame.max() > 128) for seconds, frame in animation_frames(path)] == [
        (0.05, 0),
        (0.2, 1),
    ]
    assert not list(animation_frames(saved(path, first)))


def test_tiff_pages(tmp_path):
    first, *others = (Image.new("L", (4, 4), level) for level in (10, 20, 30))
    path = saved(tmp_path / "scan.TIF", first, save_all=True, append_images=others)
    assert [read_image(path, page=page)[0, 0, 0] for page in range(picture_info(path).pages)] == [10, 20, 30]
    with pytest.warns(SlemposeWarning, match="3 pages"):
        assert read_image(path)[0, 0, 0] == 10
    with pytest.raises(InputError, match="no page 3"):
        read_image(path, page=3)


def test_a_scans_preview_is_no_page(tmp_path):
    with AppendingTiffWriter(path := tmp_path / "scan.tif", new=True) as file:
        for level, side, is_preview in [(10, 8, 0), (20, 2, 1), (30, 8, 0)]:
            Image.new("L", (side, side), level).save(file, "TIFF", tiffinfo={254: is_preview})
            file.newFrame()
    assert [read_image(path, page=page)[0, 0, 0] for page in range(picture_info(path).pages)] == [10, 30]


@pytest.mark.filterwarnings("error")
def test_a_scan_beyond_pillows_own_limit_is_read_whole(tmp_path):
    scan = Image.new("1", (8000, 11_500), 1)  # A3 at 700 dpi
    scan.putpixel((7999, 11_499), 0)
    pixels = read_image(saved(tmp_path / "scan.tiff", scan, compression="group4"))
    assert pixels[-1, -2:].tolist() == [[255] * 3, [0] * 3]


@pytest.mark.parametrize("orientation", [1, 6])
def test_heic_comes_out_upright(tmp_path, picture, orientation):
    pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = saved(tmp_path / "IMG_1.HEIC", STORED[orientation](picture), exif=exif.tobytes(), quality=95)
    assert np.abs(read_image(path).astype(int) - picture).mean() < 8


def test_without_its_decoder_heic_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr("slempose.io.images._decoders", lambda: ("JPEG",))
    (path := tmp_path / "IMG_1.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(FormatError, match="pip install pillow-heif"):
        read_image(path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp"])
def test_a_truncated_file_is_named(tmp_path, rng, suffix):
    path = saved(tmp_path / f"half.{suffix}", rng.integers(0, 256, (64, 64, 3), np.uint8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FormatError, match=f"half.{suffix}"):
        read_image(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF"])
def test_random_damage_gives_a_picture_or_a_format_error(tmp_path, rng, picture, file_format):
    sound = np.frombuffer(saved(io.BytesIO(), picture, format=file_format).getvalue(), np.uint8)
    refused = 0
    for _ in range(30):
        damaged = sound.copy()
        damaged[rng.integers(10, min(len(sound), 200), 3)] ^= 0x11
        damaged.tofile(tmp_path / "a")
        try:
            assert read_image(tmp_path / "a").shape[2] == 3
        except FormatError:
            refused += 1
    assert refused


def test_postscript_never_reaches_an_interpreter(tmp_path, picture):
    with pytest.raises(FormatError, match="not an image"):
        read_image(saved(tmp_path / "a.jpg", picture, format="EPS"))


def test_a_folder_gives_its_visible_images(tmp_path, picture):
    wanted = [tmp_path / "B.JPG", tmp_path / "été à Nîmes/a 1.png"]
    for path in [*wanted, tmp_path / "._B.JPG", tmp_path / ".thumbnails/c.png"]:
        path.parent.mkdir(exist_ok=True)
        write_image(path, picture)
    (tmp_path / "notes.txt").write_text("no picture")
    assert find_images(tmp_path) == wanted
    assert (read_image(str(wanted[1])) == picture).all()
    with pytest.raises(FileNotFoundError):
        find_images(tmp_path / "missing")
