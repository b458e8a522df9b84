"""One self-contained HTML page, with a slider over a hierarchy's levels."""

import base64
import io
import math
from importlib import resources

import jinja2
import numpy as np
from PIL import Image

from saddlery_problems.contours.hierarchies import Hierarchy
from saddlery_problems.embedding.photos import label_means

_MOST_PIXELS, _LEAST_SIDE = 1_200_000, 900


def page(found: Hierarchy, title: str, level: float) -> str:
    """A large image is shown smaller, and a small one enlarged, so that contours are drawn as fine lines."""
    leaves, parents, heights = found.tree
    step = math.ceil(math.sqrt(leaves.size / _MOST_PIXELS))
    steps = [min(max(step, math.ceil(side / 16_000)), side) for side in leaves.shape]  # browsers limit a canvas's side
    shown = leaves[:: steps[0], :: steps[1]]
    picture = Image.fromarray(found.photo.levels).resize(shown.shape[::-1], Image.Resampling.HAMMING)
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=90, subsampling=0)
    starts = np.flatnonzero(np.diff(shown.ravel(), prepend=-1))
    data = {
        "rows": shown.shape[0],
        "columns": shown.shape[1],
        "zoom": math.ceil(_LEAST_SIDE / max(shown.shape)),
        "runLeaves": shown.ravel()[starts].tolist(),
        "runLengths": np.diff(starts, append=shown.size).tolist(),
        "colours": label_means(shown, np.moveaxis(np.asarray(picture), 2, 0)).round().astype(int).tolist(),
        "present": found.present.tolist(),
        "parents": parents.tolist(),
        "heights": heights.tolist(),
        "level": level,
    }
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template = templates.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(title=title, data=data, photo=base64.b64encode(jpeg.getvalue()).decode())
