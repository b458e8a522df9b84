"""Redraws the paper's Figure 9 beside this file: an alphabet is pruned on a text. It prints what became of each letter.

The letters are DejaVu Sans, which comes with Matplotlib.
"""

from pathlib import Path
from string import ascii_lowercase

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from saddlery_problems import learn_templates

TEXT = """a line of coins lies on a table
in the sun and no one notices
that one coin is not as old as
the others so all the coins are
sold to a collector in a shop"""
FONT = ImageFont.truetype(findfont("DejaVu Sans"), 28)


def glyph(letter):
    picture = Image.new("L", (32, 36))
    ImageDraw.Draw(picture).text((2, 0), letter, 255, FONT)
    mask = np.asarray(picture) > 127
    return mask[:, mask.any(axis=0)] if letter != " " else mask[:, :8]


def typeset(text):
    """The page, and each letter with the window that it lies in."""
    lines, letters = text.splitlines(), []
    page = np.zeros((36 * len(lines) + 8, 520), bool)
    for number, line in enumerate(lines):
        left = 6
        for letter in line:
            window = np.s_[4 + 36 * number : 40 + 36 * number, left : left + glyph(letter).shape[1]]
            page[window], left = glyph(letter), window[1].stop + 3
            letters.append((letter, window))
    return page[:, : max(window[1].stop for _, window in letters) + 6], letters


def painted(learned, placement, shape):
    _, k, _, row, column = placement
    rows, columns = np.nonzero(learned.templates[k]) - np.c_[np.array(learned.templates[k].shape) // 2]
    mask = np.zeros(shape, bool)
    mask[rows + row, columns + column] = True
    return mask


if __name__ == "__main__":
    page, letters = typeset(TEXT)
    learned = learn_templates(page, start=[glyph(letter) for letter in ascii_lowercase])
    names = [ascii_lowercase[k] for k in learned.origins]
    masks = [painted(learned, placement, page.shape) for placement in learned.placements]
    print("kept:", *sorted(names), f"(IoU {learned.explained:.3f}, mu {learned.mu}, nu {learned.result.problem.nu})")
    print("absent:", *sorted(set(ascii_lowercase) - set(TEXT)))
    for letter, window in letters:
        if letter not in names and letter != " ":
            parts = [
                names[k] for k, mask in zip(learned.placements[:, 1], masks, strict=True) if mask[window].sum() > 20
            ]
            print(f"{letter} ({TEXT.count(letter)} in the text) = {' + '.join(parts)}")

    colours = np.array(colormaps["tab10"].colors)
    covered = np.where(page[..., None], 0.8, np.ones(3))
    for k, mask in zip(learned.placements[:, 1], masks, strict=True):
        covered[mask] = colours[k % 10]
    alphabet, places = typeset(f"{ascii_lowercase[:13]}\n{ascii_lowercase[13:]}".replace("", " ").replace(" \n ", "\n"))
    left = np.ones((*alphabet.shape, 3))
    for letter, window in places:
        if letter in names:
            template, (rows, columns) = learned.templates[names.index(letter)], np.nonzero(alphabet[window])
            points = np.argwhere(template)
            points += np.rint([rows.mean(), columns.mean()] - points.mean(axis=0)).astype(int)
            left[points[:, 0] + window[0].start, points[:, 1] + window[1].start] = colours[names.index(letter) % 10]
    figure = Figure((10, 3.6), layout="constrained")
    panels = {"The text": ~page, "Its covering": covered, "The alphabet": ~alphabet, "The learned dictionary": left}
    for axes, (title, picture) in zip(figure.subplots(2, 2, height_ratios=[5, 2.4]).flat, panels.items(), strict=True):
        axes.imshow(picture, "gray")
        axes.set_title(title, size=10)
        axes.axis("off")
    figure.savefig(Path(__file__).with_suffix(".jpg"), dpi=100, pil_kwargs={"quality": 85})
