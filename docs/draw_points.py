"""Draw docs/points.png, the 18 points on the synthetic face: python docs/draw_points.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from torchtrack.landmarks import POINT_NAMES, eye_distance
from torchtrack.synthetic import make_clip
from torchtrack.viz.colours import region_colour

# Where each number stands from its point, for the image's left side: right and up.
OFFSETS = {
    "nostril": (-13, 0),
    "eye_inner": (12, -6),
    "eye_outer": (-13, 0),
    "lid_lower": (0, -13),
    "lid_upper": (0, 12),
    "brow_inner": (0, 13),
    "brow_outer": (-8, 12),
    "lip_top": (0, 12),
    "lip_bottom": (0, -14),
    "mouth": (-16, 0),
}


def main() -> None:
    clip = make_clip("neutral", frames=1, size=(900, 900), motion=0, noise=0, grey=True)
    points = clip.points[0]
    (x, y), reach = points.mean(0), 0.82 * eye_distance(points)
    figure = Figure((7.2, 4.4))
    axes = figure.add_axes((0, 0, 4.4 / 7.2, 1))
    axes.imshow(clip.frames[0], cmap="gray", interpolation="bicubic")
    axes.set(xlim=(x - reach, x + reach), ylim=(y + 1.08 * reach, y - 0.92 * reach))
    axes.set_axis_off()
    style = {"color": "white", "weight": "bold", "ha": "center", "va": "center"}
    outline = [withStroke(linewidth=2.5, foreground="black")]
    for index, (name, point) in enumerate(zip(POINT_NAMES, points, strict=True)):
        right, up = OFFSETS[name.removesuffix("_left").removesuffix("_right")]
        offset = (-right if name.endswith("_right") else right, up)
        axes.plot(*point, "o", color=np.divide(region_colour(name), 255), mec="black", ms=6)
        axes.annotate(
            str(index), point, offset, textcoords="offset points", path_effects=outline, **style
        )
        figure.text(0.65, 0.945 - 0.0535 * index, f"{index:2}  {name}", family="monospace")
    figure.savefig(Path(__file__).with_name("points.png"), dpi=90)


if __name__ == "__main__":
    main()
