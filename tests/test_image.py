"""Image manifolds, against NumPy, SciPy and Pillow."""

import numpy as np
import pytest
from conftest import command, relative_error
from PIL import Image, ImageOps
from scipy import ndimage

import pullback as pb

image = pb.manifolds.image
PICTURE = np.random.default_rng(0).uniform(size=(3, 20, 20))


def test_whole_turns_and_shifts_move_the_pixels():
    manifold = image(
        PICTURE, blur=0, edge="zero", rotation=(0, 2 * np.pi), shift=(-3, 3), shift_y=(-3, 3)
    )
    assert manifold.coordinates["rotation"] == pb.Periodic(0, 2 * np.pi)
    same, turned, moved = manifold.embed([[0, 0, 0], [np.pi / 2, 0, 0], [0, 2, 1]])
    assert relative_error(same, PICTURE) < 1e-13
    assert relative_error(turned, np.rot90(PICTURE, axes=(1, 2))) < 1e-13
    assert relative_error(moved, np.pad(PICTURE[:, :-1, :-2], [(0, 0), (1, 0), (2, 0)])) < 1e-13


@pytest.mark.parametrize(
    ("edge", "padding"), [("reflect", "symmetric"), ("nearest", "edge"), ("zero", "constant")]
)
def test_any_warp_is_a_cubic_spline_of_the_blurred_picture(edge, padding):
    angle, scale, shift = 0.7, 0.6, 1.3
    manifold = image(PICTURE, blur=1.5, edge=edge, rotation=(0, 1), scale=(0.5, 1), shift=shift)
    padded = np.pad(PICTURE, [(0, 0), (80, 80), (80, 80)], padding)
    blurred = ndimage.gaussian_filter(padded, (0, 1.5, 1.5), truncate=6)
    y, x = np.mgrid[:20, :20] - 9.5
    source = (x - shift + 1j * y) * np.exp(1j * angle) / scale + (89.5 + 89.5j)
    exact = [ndimage.map_coordinates(channel, [source.imag, source.real]) for channel in blurred]
    assert relative_error(manifold.embed([angle, scale])[0], np.array(exact)) < 1e-12


def test_colours_and_normalisation():
    mean, std = np.array([0.1, 0.2, 0.3]), np.array([0.5, 0.25, 2])
    manifold = image(
        PICTURE, blur=0, mean=mean, std=std, hue=(0, 2 * np.pi), contrast=(0, 2), brightness=(0, 2)
    )
    grey = PICTURE.mean((1, 2)) @ [0.299, 0.587, 0.114]
    exact = 1.5 * (0.7 * (np.roll(PICTURE, 1, 0) - grey) + grey)
    exact = (exact - mean[:, None, None]) / std[:, None, None]
    assert relative_error(manifold.embed([2 * np.pi / 3, 0.7, 1.5])[0], exact) < 1e-13


def test_derivatives_match_finite_differences():
    manifold = image(
        PICTURE, size=12, rotation=(0, 1), scale=(0.5, 2), shift=(0, 1), hue=(0, 1), contrast=(0, 2)
    )
    point, steps = np.array([0.4, 0.8, 0.3, 0.6, 1.2]), 1e-6 * np.eye(5)
    jet, ahead, behind = (pb.jet(None, manifold, p) for p in (point, point + steps, point - steps))
    assert relative_error(jet.jacobian[0].T, (ahead.value - behind.value) / 2e-6) < 1e-7
    assert (
        relative_error(jet.hessian[0].swapaxes(0, 1), (ahead.jacobian - behind.jacobian) / 2e-6)
        < 1e-5
    )


def test_resizing_matches_pillow():
    picture = np.random.default_rng(1).uniform(size=(60, 100)).astype("float32")
    exact = np.asarray(Image.fromarray(picture).resize((40, 24), Image.Resampling.BILINEAR))
    ours = image(picture, size=18, crop=0.75, blur=0, shift=(0, 1)).embed([0])[0, 0]
    assert relative_error(ours, exact[3:21, 11:29]) < 1e-6


def test_files_as_people_have_them(tmp_path):
    levels = np.random.default_rng(2).integers(0, 256, (6, 9), dtype="uint8")
    grey, exif = Image.fromarray(levels), Image.Exif()
    exif[0x0112] = 6
    transparent = Image.merge("LA", [Image.new("L", grey.size), Image.fromarray(255 - levels)])
    variants = {
        "grey.png": (grey, {}),
        "colour.png": (grey.convert("RGB"), {}),
        "palette.png": (grey.convert("P"), {}),
        "alpha.png": (transparent.convert("RGBA"), {}),
        "grey-alpha.png": (transparent, {}),
        "deep.png": (Image.fromarray(levels.astype("uint16") * 257), {}),
        "turned.png": (grey.transpose(Image.Transpose.ROTATE_90), {"exif": exif}),
        "misnamed.jpg": (grey, {"format": "PNG"}),
        "turned.JPEG": (grey.transpose(Image.Transpose.ROTATE_90), {"exif": exif, "quality": 100}),
        "print.jpeg": (grey.convert("CMYK"), {"quality": 100}),
    }
    for name, (picture, options) in variants.items():
        picture.save(tmp_path / name, **options)
        ours = image(tmp_path / name, blur=0, shift=(0, 1)).embed([0])[0]
        assert relative_error(ours, np.stack([levels / 255] * 3)) < (
            0.02 if "quality" in options else 1e-12
        ), name


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_upright_as_pillow_turns_it(tmp_path, orientation):
    levels, exif = np.random.default_rng(3).integers(0, 256, (6, 9, 3), dtype="uint8"), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(levels).save(tmp_path / "a.png", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))
    ours = image(tmp_path / "a.png", blur=0, shift=(0, 1)).embed([0])[0]
    assert relative_error(ours, upright.transpose(2, 0, 1) / 255) < 1e-12


def test_the_command_takes_an_image_and_the_result_keeps_it(tmp_path):
    Image.fromarray((255 * PICTURE).astype("uint8").transpose(1, 2, 0)).save(tmp_path / "photo.png")
    warps = 'scale = [0.8, 1.2]\nrotation = [0, "2*pi"]'
    (tmp_path / "m.toml").write_text(
        f'[image]\npicture = "photo.png"\nsize = 16\nstd = 0.5\n{warps}'
    )
    assert (
        command(
            "measure", "--manifold", tmp_path / "m.toml", "--grid", 4, "--out", tmp_path
        ).returncode
        == 0
    )
    manifold = image(
        tmp_path / "photo.png", size=16, std=0.5, scale=(0.8, 1.2), rotation=(0, 2 * np.pi)
    )
    loaded = pb.load(tmp_path / "geometry.npz")
    np.testing.assert_array_equal(
        loaded["input"].metric, pb.measure(None, manifold, grid=4)["input"].metric
    )
    assert np.load(tmp_path / "geometry.npz")["picture"].shape == (3, 16, 16)


@pytest.mark.parametrize(
    ("picture", "options", "message"),
    [
        (PICTURE, {"rotation": (-30, 30)}, "radians"),
        (PICTURE, {"rotate": (0, 1)}, 'did you mean "rotation"'),
        (PICTURE, {"scale": (0, 1)}, "positive"),
        (PICTURE, {}, "nothing about the image varies"),
        (PICTURE, {"shift": (0, 1), "mean": [0, 1]}, "3 channels"),
        (PICTURE[:1], {"hue": (0, 1)}, "no hue"),
        (PICTURE.T, {"shift": (0, 1)}, "channels last"),
        (__file__, {"shift": (0, 1)}, "PNG or JPEG"),
    ],
)
def test_mistakes_are_named(picture, options, message):
    with pytest.raises(pb.PullbackError, match=message):
        image(picture, **options)
