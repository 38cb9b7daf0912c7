"""Arrays from and to the host's textures, against OpenCV and NumPy."""

import cv2
import numpy as np
import pytest

import shadercache as sc
from bench.probes.hosts import HOSTS
from tests.adopted.programs import negation

DTYPES = ("uint8", "float16", "float32")
from_texture = sc.DeviceArray.from_texture


def picture(height, width, channels, dtype="uint8"):
    values = np.random.default_rng(height * width).uniform(0, 256, (height, width, channels))
    return (values if dtype == "uint8" else values / 16 - 8).astype(dtype)


def as_floats(pixels):
    return pixels.astype(np.float32) / np.float32(255 if pixels.dtype == np.uint8 else 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_texture_is_read_in_the_order_of_its_memory_and_written_back(host, model, dtype):
    for channels in host.channel_counts:
        pixels = picture(5, 67, channels, dtype)
        array = from_texture(host.texture(pixels), model.device)
        np.testing.assert_allclose(array.numpy(), as_floats(pixels), rtol=2e-7, strict=True)
        array.to_texture(target := host.texture(np.zeros_like(pixels)))
        np.testing.assert_array_equal(host.pixels(target, pixels), pixels)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("height", "width"), [(1, 1), (7, 90), (64, 13), (150, 201)])
def test_resizing_is_bilinear_in_either_layout(host, model, dtype, height, width):
    pixels, mean, std = picture(45, 71, 4, dtype), (0.4, 0.5, 0.6), (0.5, 1, 2)
    expected = (cv2.resize(as_floats(pixels), (width, height))[..., :3] - mean) / std
    options = {"device": model.device, "mean": mean, "std": std}
    last = from_texture(host.texture(pixels), shape=(1, height, width, 3), **options)
    first = from_texture(
        host.texture(pixels), shape=(1, 3, height, width), layout="NCHW", **options
    )
    np.testing.assert_allclose(last.numpy()[0], expected, atol=2e-4)
    np.testing.assert_array_equal(first.numpy(), last.numpy().transpose(0, 3, 1, 2))


def test_floats_are_rounded_to_the_nearest_texel(host, model):
    rng = np.random.default_rng(0)
    values = rng.normal(size=2048) * 10.0 ** rng.integers(-9, 6, 2048)
    halves = np.arange(0, 0x7BFF, 31, dtype=np.uint16)
    ties = (halves.view(np.float16).astype(float) + (halves + 1).view(np.float16)) / 2
    values = np.float32([*values, *ties, np.inf, -np.inf, np.nan, 65520]).reshape(1, -1, 1)
    with np.errstate(over="ignore"):
        levels = np.rint(255 * np.nan_to_num(values.clip(0, 1))).astype(np.uint8)
        cases = levels, values.astype(np.float16), values
    for expected in cases:
        sc.DeviceArray(values, model.device).to_texture(
            target := host.texture(np.ones_like(expected))
        )
        np.testing.assert_array_equal(host.pixels(target, expected), expected)
        np.testing.assert_allclose(from_texture(target, model.device).numpy(), as_floats(expected))


def test_missing_channels_become_grey_black_and_opaque(host, model):
    pixels = picture(3, 5, 4)
    target, floats = host.texture(pixels), as_floats(pixels)
    red, green, blue, _ = np.moveaxis(pixels, 2, 0)
    for values, layout, colours in [
        (floats[..., 0], "NHWC", (red, red, red)),
        (floats[None, ..., :2], "NHWC", (red, green, 0 * blue)),
        (floats.transpose(2, 0, 1)[:3], "NCHW", (red, green, blue)),
    ]:
        sc.DeviceArray(values, model.device).to_texture(target, layout=layout)
        expected = np.dstack([*colours, np.full_like(red, 255)])
        np.testing.assert_array_equal(host.pixels(target, pixels), expected)


def test_the_other_8_bit_formats_give_their_stored_levels_as_rgba(host, model, backend):
    pixels = picture(3, 5, 4)
    formats = {
        "moderngl": [{"dtype": "u1"}, {"dtype": "nu1"}, {"internal_format": 0x8C43}],
        "wgpu": [{"format": x} for x in ("rgba8uint", "rgba8unorm-srgb", "bgra8unorm")],
    }
    for options in formats[backend]:
        stored = pixels[..., [2, 1, 0, 3]] if "bgr" in str(options) else pixels
        array = from_texture(host.texture(stored, **options), model.device)
        np.testing.assert_allclose(array.numpy(), as_floats(pixels), rtol=2e-7)
        array.to_texture(target := host.texture(0 * pixels, **options))
        np.testing.assert_array_equal(host.pixels(target, pixels), stored)


def test_a_frame_that_the_host_has_only_just_drawn_is_seen(hosts):
    (host := hosts["moderngl"]).make_current()
    device = sc.load(negation(), device=host.device, workers=0).device
    frame = host.texture(picture(720, 1280, 4))
    canvas = host.device.framebuffer([frame])
    for level in range(10):
        canvas.clear(level / 255, 0, 0, 0)
        assert np.rint(255 * from_texture(frame, device, shape=(2, 2)).numpy()).max() == level


def test_what_does_not_suit_is_refused_with_what_is_needed(host, model, backend):
    device, pixels = model.device, picture(4, 6, 2)
    texture, zeros = host.texture(pixels), lambda *x: sc.DeviceArray(np.zeros(*x), device)
    unusual = {"moderngl": {"dtype": "i1"}, "wgpu": {"format": "rg8snorm"}}[backend]
    host.release(gone := host.texture(pixels))
    for call, message in [
        (lambda: from_texture(host.texture(pixels, **unusual), device), "'f1', 'u1'|rgba8unorm"),
        (lambda: from_texture(pixels, device), "takes a .*Texture"),
        (lambda: from_texture(gone, device), "has been (released|destroyed)"),
        (lambda: zeros((4, 6)).to_texture(gone), "has been (released|destroyed)"),
        (lambda: from_texture(texture, device, shape=(1, 8, 8, 3)), "the texture has 2"),
        (lambda: from_texture(texture, device, shape=(2, 8, 8, 1)), "not the shape of a picture"),
        (lambda: from_texture(texture, device, shape=(1, 0, 8, 1)), "not the shape of a picture"),
        (lambda: from_texture(texture, device, shape=(1, "h", 8, 1)), "whole numbers"),
        (lambda: from_texture(texture, device, mean=(1, 2, 3)), "one for each of 2"),
        (lambda: from_texture(texture, device, mean=None), "finite number"),
        (lambda: from_texture(texture, device, std=0), "must not be zero"),
        (lambda: zeros((6, 4)).to_texture(texture), "6 wide and 4 high"),
        (lambda: zeros((4, 6, 3)).to_texture(texture), "at least as many"),
        (lambda: zeros((4, 6), "i4").to_texture(texture), "array of floats"),
        (lambda: from_texture(texture, sc.load(negation(), backend=backend).device), "itself"),
    ]:
        with pytest.raises(sc.InputError, match=message):
            call()
    with pytest.raises(ValueError, match="NHWC"):
        from_texture(texture, device, layout="HWC")
    assert from_texture(texture, device).shape == pixels.shape


def test_another_devices_texture_is_refused(host, model, backend):
    foreign = HOSTS[backend]().texture(picture(2, 2, 4))
    host.make_current()
    with pytest.raises(sc.InputError, match="belongs to another"):
        from_texture(foreign, model.device)


def test_depth_and_multisampled_textures_are_refused(hosts):
    (host := hosts["moderngl"]).make_current()
    device = sc.load(negation(), device=host.device, workers=0).device
    for texture in host.device.depth_texture((4, 4)), host.device.texture((4, 4), 4, samples=4):
        with pytest.raises(sc.InputError, match="depth or multisampled"):
            from_texture(texture, device)


def test_a_missing_usage_flag_is_named(hosts):
    host = hosts["wgpu"]
    device = sc.load(negation(), device=host.device, workers=0).device
    make = lambda usage: host.device.create_texture(size=(2, 2), format="r8unorm", usage=usage)  # noqa: E731
    with pytest.raises(sc.InputError, match=r"wgpu\.TextureUsage\.COPY_SRC"):
        from_texture(make("TEXTURE_BINDING"), device)
    with pytest.raises(sc.InputError, match=r"wgpu\.TextureUsage\.COPY_DST"):
        from_texture(make("COPY_SRC"), device).to_texture(make("COPY_SRC"))
    with pytest.raises(sc.InputError, match=r"wgpu\.BufferUsage\.STORAGE"):
        sc.DeviceArray.from_buffer(host.buffer(np.zeros(4), "VERTEX"), device)
