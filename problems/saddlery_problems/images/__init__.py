"""Image files as people save them."""

from saddlery_problems.images.formats import images_in
from saddlery_problems.images.masks import read_foreground, read_marks, read_template
from saddlery_problems.images.pictures import Picture, read_image, read_picture

__all__ = ["Picture", "images_in", "read_foreground", "read_image", "read_marks", "read_picture", "read_template"]
