"""Redraws the paper's Figures 1 and 5 to 8 beside this file, and prints what each one measured.

The photograph of coins and the horse come with scikit-image. The other scenes are rendered from fixed seeds.
"""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import data, draw, measure, transform

from saddlery_problems import cover, decompose, from_colour, from_local_threshold, from_marks

COLOURS = np.array(colormaps["tab10"].colors)


def disk(radius):
    reach = int(radius)
    return np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= radius


def turned(template, degrees, scale=1.0):
    return transform.rotate(transform.rescale(template.astype(float), scale), degrees, resize=True) > 0.5


def placed(template, row, column, shape):
    """The template on a blank image, with its centre on (row, column)."""
    (height, width), canvas = template.shape, np.zeros(np.add(shape, template.shape), template.dtype)
    canvas[row : row + height, column : column + width] = template
    return canvas[height // 2 :, width // 2 :][: shape[0], : shape[1]]


def masks_of(placements, templates, shape):
    return [placed(templates[k], row, column, shape) for k, row, column in placements]


def scatter(random, templates, count, shape):
    """Random placements, each of which keeps 45% of its area clear of all others."""
    placements, margin = [], max(max(t.shape) for t in templates) // 3
    while len(placements) < count:
        new = random.integers((0, margin, margin), (len(templates), shape[0] - margin, shape[1] - margin))
        masks = np.array(masks_of([*placements, new], templates, shape))
        if ((masks & (masks.sum(axis=0) == 1)).sum(axis=(1, 2)) > 0.45 * masks.sum(axis=(1, 2))).all():
            placements.append(new)
    return placements


def backdrop(random, colour, shape):
    return np.array(colour) * (1 + 2 * ndimage.gaussian_filter(random.normal(size=shape), 8))[..., None]


def paint(image, mask, colour):
    """An object that darkens towards its edge."""
    image[mask] = (np.minimum(0.7 + 0.08 * ndimage.distance_transform_edt(mask), 1)[..., None] * colour)[mask]


def photographed(random, image, noise):
    return np.clip(ndimage.gaussian_filter(image, (0.6, 0.6, 0)) + random.normal(0, noise, image.shape), 0, 1)


def tinted(shape, masks):
    """The shape in grey, and each mask in its own colour."""
    image = np.where(shape[..., None], 0.8, np.ones(3))
    for mask, colour in zip(masks, COLOURS, strict=False):
        image[mask] = 0.25 * image[mask] + 0.75 * colour
    return image


def save(name, *rows):
    """Each panel is a title, an image, and masks to outline."""
    aspects = [row[0][1].shape[0] / row[0][1].shape[1] for row in rows]
    figure = Figure(figsize=(10, sum(10 / len(rows[0]) * a + 0.3 for a in aspects)), layout="constrained")
    grid = figure.subplots(len(rows), len(rows[0]), squeeze=False, height_ratios=aspects)
    for axes, (title, image, *masks) in zip(grid.flat, (panel for row in rows for panel in row), strict=True):
        axes.imshow(image, cmap="gray")
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
        for k, mask in enumerate(masks):
            for line in measure.find_contours(mask, 0.5):
                axes.plot(*line.T[::-1], color=colormaps["Set3"](k % 12), linewidth=1.2, scalex=False, scaley=False)
    figure.savefig(Path(__file__).with_name(name), dpi=100, pil_kwargs={"quality": 70, "optimize": True})


def found_in(name, foreground, templates, mu, truth=()):
    """The masks of equation 13. For each model it reports how many true masks are matched with an IoU above 0.8."""
    masks = {}
    for model in ("union", "envelope", "additive") if truth else ("union",):
        covering = cover(foreground, templates, mu, model=model)
        masks[model] = found = masks_of(covering.placements, templates, foreground.shape)
        matched = sum(any((a & b).sum() > 0.8 * (a | b).sum() for b in found) for a in truth)
        score = f", matching {matched} of {len(truth)} objects" if truth else ""
        print(f"{name}, {model}: {len(found)} placements{score}; excess {covering.excess:.2%}")
    return masks["union"]


def figure1():
    random, shape = np.random.default_rng(1), (220, 300)
    fish = draw.polygon2mask((25, 57), [(12, 18), (2, 1), (12, 6), (22, 1)])
    fish[draw.ellipse(12, 34, 9.5, 22)] = fish[draw.polygon((5, 0, 4), (26, 27, 40))] = True
    templates = [turned(fish, degrees, scale) for degrees in range(-45, 46, 9) for scale in (0.8, 0.95, 1.1)]
    # The fish that are drawn lie between the dictionary's angles and scales.
    drawn = [turned(fish, random.uniform(-40, 40), random.uniform(0.8, 1.1)) for _ in range(40)]
    truth = masks_of(scatter(random, drawn, 32, shape), drawn, shape)
    image = backdrop(random, (0.15, 0.4, 0.55), shape)
    for mask in truth:
        paint(image, mask, random.uniform((0.6, 0.5, 0.2), (0.95, 0.75, 0.5)))
    image = photographed(random, image, 0.07)
    marks = np.zeros(shape, int)
    marks[ndimage.binary_erosion(np.any(truth[:4], axis=0), iterations=2)] = 1
    marks[2:8, 20:280] = 2 * ~np.any(truth, axis=0)[2:8, 20:280]
    f = from_marks(image, marks)
    masks = found_in("Figure 1", f, templates, 60, truth)
    save(
        "figure1.jpg", [("Image and marks", image, marks == 1, marks == 2), ("from_marks", f), ("cover", image, *masks)]
    )


def figure5():
    random, shape, cloth, photograph = np.random.default_rng(5), (240, 304), (0.15, 0.3, 0.2), data.coins()
    disks = [disk(radius) for radius in np.arange(16, 33, 0.5)]
    local = from_local_threshold(photograph, 81)
    coins = found_in("Figure 5, photograph", local, disks, 150)

    image, truth = backdrop(random, cloth, shape), []
    for k, row, column in scatter(random, disks[2:20], 28, shape):  # each a coin cut from the photograph, resized
        outline, [box] = disks[2 + k], ndimage.find_objects(coins[random.integers(len(coins))].astype(int))
        face = 0.25 + 0.8 * transform.resize(photograph[box], outline.shape)
        truth.append(placed(outline, row, column, shape))
        paint(image, truth[-1], placed(face, row, column, shape)[..., None] * (1.0, 0.85, 0.6))
    image = photographed(random, image, 0.02)
    f = from_colour(image, background=cloth)
    masks = found_in("Figure 5, heap", f, disks, 100, truth)
    save(
        "figure5.jpg",
        [("Heap of coins", image), ("from_colour(background=...)", f), ("cover", image, *masks)],
        [("Photograph", photograph), ("from_local_threshold", local), ("cover", photograph, *coins)],
    )


def figure6():
    random, shape, red = np.random.default_rng(6), (220, 260), (0.8, 0.12, 0.1)
    ring, bar, bracket = disk(19) & ~np.pad(disk(11), 8), np.ones((9, 59), bool), np.ones((39, 39), bool)
    bracket[:-10, 10:] = False
    templates = [ring, *(turned(bar, a) for a in range(0, 180, 15)), *(turned(bracket, a) for a in range(0, 360, 15))]
    drawn = [ring] * 16 + templates[1:]
    image = backdrop(random, (0.6, 0.58, 0.52), shape)
    for k, mask in enumerate(masks_of(scatter(random, drawn, 12, shape), drawn, shape)):
        paint(image, mask, COLOURS[(0, 2, 9)[k % 3]])
    truth = masks_of(scatter(random, drawn, 22, shape), drawn, shape)
    for mask in truth:
        paint(image, mask, np.multiply(red, random.uniform(0.85, 1.15)))
    image = photographed(random, image, 0.04)
    f = from_colour(image, foreground=red)
    masks = found_in("Figure 6", f, templates, 60, truth)
    sheet = sum(masks_of([(0, 110, 50), (1, 110, 130), (13, 110, 210)], templates, shape))
    panels = ("Image", image), ("from_colour(foreground=...)", f), ("Templates, unturned", sheet)
    save("figure6.jpg", [*panels, ("cover", 0.6 * image, *masks)])


def report(name, shape, found):
    union = np.any(list(found.masks.values()), axis=0)
    counts = ", ".join(f"{part} {len(rows)}" for part, rows in found.placements.items())
    print(
        f"{name}: {counts}; IoU {(union & shape).sum() / (union | shape).sum():.3f}; excess {found.covering.excess:.2%}"
    )


def figure7():
    horse = ~data.horse()
    sizes = {"torso": range(70, 111, 10), "between": range(26, 57, 10), "limbs": (8, 12, 18)}
    found = decompose(horse, sizes, tol=1e-3)
    report("Figure 7", horse, found)
    disks = [disk(diameter / 2) for diameters in sizes.values() for diameter in diameters]
    outlines = masks_of(found.covering.placements, disks, horse.shape)
    titles = (f"Diameters {min(diameters)} to {max(diameters)}" for diameters in sizes.values())
    parts = [(title, tinted(horse, [mask])) for title, mask in zip(titles, found.masks.values(), strict=True)]
    save("figure7.jpg", [("All disks", np.dstack([0.35 * horse] * 3), *outlines), *parts])


def figure8():
    horse = ~data.horse()
    boxes = {
        "head": np.s_[:105, 240:],
        "torso": np.s_[80:190, 50:320],
        "forelegs": np.s_[185:, 200:320],
        "hind legs": np.s_[185:, 45:150],
        "tail": np.s_[85:255, :48],
    }
    parts = {name: horse[box] for name, box in boxes.items()}
    rows, columns = np.indices(horse.shape, dtype=float)
    down, across = rows - 164, columns - 200
    views = {
        "Parts cut from the horse": (rows, columns),
        "Narrowed by 10%": (rows, 200 + across / 0.9),
        "Turned by 6°": (164 + 0.9945 * down - 0.1045 * across, 200 + 0.1045 * down + 0.9945 * across),
        "Bent": (rows + 10 * np.sin(across / 70), columns + 8 * np.sin(down / 60)),
    }
    panels = []
    for title, view in views.items():
        shape = ndimage.map_coordinates(horse, view, order=0)
        found = decompose(shape, parts)
        report(f"Figure 8, {title.lower()}", shape, found)
        panels.append((title, tinted(shape, found.masks.values())))
    save("figure8.jpg", panels)


if __name__ == "__main__":
    for redraw in figure1, figure5, figure6, figure7, figure8:
        redraw()
