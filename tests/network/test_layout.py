import numpy as np

import glassostat as gs


def test_layout_is_deterministic_and_reusable(data):
    model = gs.GraphicalModel(data)
    layout = model.fit().layout()
    np.testing.assert_equal(layout, model.fit().layout())
    ax = model.fit(0.01).plot(layout=layout)
    np.testing.assert_equal([text.xy for text in ax.texts], list(layout.values()))
