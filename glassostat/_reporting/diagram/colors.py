"""The colours of networks. They are Okabe and Ito's, safe for colour-blind readers."""

import colorsys

POSITIVE_COLOR = "#0072B2"
NEGATIVE_COLOR = "#D55E00"
MUTED_COLOR = "#8A8A8A"
NOTE_COLOR = "#666666"
OUTLINE_COLOR = "#444444"
RING_COLOR = "#666666"
RING_BACKGROUND_COLOR = "#E2E2E2"

# Lightened, so that black text is legible on them.
_GROUP_PALETTE = (
    "#ECB740",
    "#80C7EE",
    "#40B696",
    "#F4EB71",
    "#D99ABD",
    "#4095C5",
    "#E08640",
    "#B2B2B2",
)
_UNGROUPED_COLOR = "#F4F4F4"
_HUE_OFFSET = 0.7  # the first hue after the palette is then violet, which it lacks
_HUE_STEP = 0.381966  # the golden angle in turns, which keeps any number of hues apart
_SATURATIONS_AND_VALUES = ((0.55, 0.7), (0.5, 0.9), (0.35, 0.85))  # used in rotation


def build_group_colors(group_count: int) -> list[str]:
    """Return a light colour for each group, and last the colour for group code −1."""
    colors = list(_GROUP_PALETTE[:group_count])
    for code in range(len(colors), group_count):
        shade = _SATURATIONS_AND_VALUES[code % len(_SATURATIONS_AND_VALUES)]
        channels = colorsys.hsv_to_rgb((_HUE_OFFSET + code * _HUE_STEP) % 1, *shade)
        colors.append("#" + "".join(f"{round(255 * channel):02X}" for channel in channels))
    return [*colors, _UNGROUPED_COLOR]
