"""Each format has a writer of its own, and other programs must see one picture in all three."""

import io

import numpy as np
import pypdfium2
import pytest
from conftest import EXAMPLE
from PIL import Image

import pullback as pb

ANGLE = pb.Periodic(0, 2 * np.pi)
TORUS = pb.Manifold(
    {"θ": ANGLE, "offset": ANGLE}, ["cos(θ)", "sin(θ)", "cos(offset)", "sin(offset)"]
)
POINTS = np.random.default_rng(0).uniform(0, 2 * np.pi, (60, 2))
FIGURES = {
    "maps": lambda: pb.measure(EXAMPLE, TORUS, grid=16, layers="hidden1").figure(),
    "dots": lambda: pb.measure(EXAMPLE, TORUS, points=POINTS, layers="hidden1").figure(),
    # This has clear rasters, veiled ellipses, dashes and clipping.
    "portrait": lambda: (
        pb.Representation(EXAMPLE, TORUS, "hidden0").geodesic([0.3, 0.4], [4, 3.5]).figure()
    ),
}


def largest_difference(picture, png):
    """In levels of 255, over squares of three points, which hide how each program smooths edges."""
    ours = Image.open(png)
    size = (ours.width // 15, ours.height // 15)
    a, b = (
        np.asarray(x.convert("RGB").resize(size, Image.Resampling.BOX)) for x in (picture, ours)
    )
    return np.abs(a.astype(int) - b).max()


@pytest.mark.parametrize("name", FIGURES)
def test_pdf_and_svg_look_like_the_png(tmp_path, browser, name):
    figure = FIGURES[name]()
    for ending in ("png", "pdf", "svg"):
        figure.save(tmp_path / f"a.{ending}")

    (sheet,) = pypdfium2.PdfDocument(tmp_path / "a.pdf")
    assert largest_difference(sheet.render(scale=5).to_pil(), tmp_path / "a.png") < 40
    text = sheet.get_textpage().get_text_bounded()
    assert all(words in text for words in ("θ", "offset", "3π/2", "stretch √tr g"))

    width, height = Image.open(tmp_path / "a.png").size
    page = browser.new_page(viewport={"width": width, "height": height})
    style = "* { margin: 0 } svg { width: 100vw; height: 100vh; display: block }"
    page.set_content(f"<style>{style}</style>{figure.to_svg()}")
    assert largest_difference(Image.open(io.BytesIO(page.screenshot())), tmp_path / "a.png") < 40
    page.close()
