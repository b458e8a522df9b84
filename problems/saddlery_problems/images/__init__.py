"""Image files as people save them."""

from saddlery_problems.images.formats import images_in
from saddlery_problems.images.masks import read_foreground, read_marks, read_template
from saddlery_problems.images.photos import Photo, read_photo, write_photo
from saddlery_problems.images.pictures import Picture, read_image, read_picture, read_single

__all__ = [
    "Photo",
    "Picture",
    "images_in",
    "read_foreground",
    "read_image",
    "read_marks",
    "read_photo",
    "read_picture",
    "read_single",
    "read_template",
    "write_photo",
]
