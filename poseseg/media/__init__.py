"""Finding, reading and writing images and video."""

from poseseg.media.images import ChannelOrder, ImageLike, image_size, read_image, save_image
from poseseg.media.search import DRAWN_MARK, IMAGE_SUFFIXES, files_under, find_files, find_images, names_many

__all__ = [
    "DRAWN_MARK",
    "IMAGE_SUFFIXES",
    "ChannelOrder",
    "ImageLike",
    "files_under",
    "find_files",
    "find_images",
    "image_size",
    "names_many",
    "read_image",
    "save_image",
]
