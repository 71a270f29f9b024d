"""Telling pictures, camera raw files and videos by their names."""

# Only these decoders ever see a file. Some of Pillow's others start outside programs.
IMAGE_FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif",
    "PNG": ".png",
    "WEBP": ".webp",
    "TIFF": ".tif .tiff",
    "BMP": ".bmp",
    "GIF": ".gif",
    "PPM": ".ppm .pgm .pbm .pnm",
    "JPEG2000": ".jp2",
    "AVIF": ".avif",
    "HEIF": ".heic .heif",
}
_RAW = ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .raw .rw2"
_RAW += " .rwl .sr2 .srf .srw .x3f"
_VIDEO = ".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .webm .wmv"

IMAGE_SUFFIXES = frozenset(" ".join(IMAGE_FORMATS.values()).split())
RAW_SUFFIXES = frozenset(_RAW.split())
VIDEO_SUFFIXES = frozenset(_VIDEO.split())
MEDIA_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES
