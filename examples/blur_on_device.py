"""Resize a frame, segment it and blur its background, all without leaving the GPU.

    pip install pillow
    pip download --no-deps mediapipe==0.10.14
    python examples/blur_on_device.py mediapipe-0.10.14-*.whl photo.jpg blurred.png

The first argument is that wheel, or a selfie model's own .tflite file. A frame goes to the device
once, as RGBA with a pixel in each word, and the result comes back the same way.
"""

import numpy as np
import photo_command
from PIL import Image

import shadercache as sc

BLUR_RADIUS = 0.02
"""As a share of the frame's longer side."""

BILINEAR = """
// The value of `texel` at the centre of a pixel of another picture. Vectors are (row, column).
fn bilinear(pixel: vec2i, size: vec2i, source_size: vec2i) -> vec4f {
    let centre = (vec2f(pixel) + 0.5) * vec2f(source_size) / vec2f(size) - 0.5;
    let point = clamp(centre, vec2f(0), vec2f(source_size - 1));
    let low = vec2i(point);
    let high = min(low + 1, source_size - 1);
    let share = fract(point);
    let top = mix(texel(low.x, low.y), texel(low.x, high.y), share.y);
    let bottom = mix(texel(high.x, low.y), texel(high.x, high.y), share.y);
    return mix(top, bottom, share.x);
}
"""

RESIZE = sc.Kernel(
    """
    fn texel(row: i32, column: i32) -> vec4f {
        return unpack4x8unorm(frame[row * params.frame_strides[0] + column]);
    }

    fn run(i: i32) {
        let size = vec2(params.small_shape[1], params.small_shape[2]);
        let frame_size = vec2(params.frame_shape[0], params.frame_shape[1]);
        let colour = bilinear(vec2(i / size.y, i % size.y), size, frame_size);
        small[3 * i] = colour.r;
        small[3 * i + 1] = colour.g;
        small[3 * i + 2] = colour.b;
    }
    """
    + BILINEAR,
    name="resize",
    reads={"frame": "u32"},
    writes={"small": "f32"},
)

BLUR = sc.Kernel(
    """
    // Averages along one axis, and repeats the edge.
    fn run(i: i32) {
        let stride = params.sharp_strides[params.axis];
        let extent = params.sharp_shape[params.axis];
        let here = i / stride % extent;
        var sum = vec4f();
        for (var offset = -params.radius; offset <= params.radius; offset++) {
            let there = clamp(here + offset, 0, extent - 1);
            sum += unpack4x8unorm(sharp[i + (there - here) * stride]);
        }
        blurred[i] = pack4x8unorm(sum / f32(2 * params.radius + 1));
    }
    """,
    name="blur",
    reads={"sharp": "u32"},
    writes={"blurred": "u32"},
    scalars={"axis": "i32", "radius": "i32"},
)

BLEND = sc.Kernel(
    """
    fn texel(row: i32, column: i32) -> vec4f {
        return vec4(mask[row * params.mask_strides[1] + column]);
    }

    fn run(i: i32) {
        let size = vec2(params.frame_shape[0], params.frame_shape[1]);
        let mask_size = vec2(params.mask_shape[1], params.mask_shape[2]);
        let person = bilinear(vec2(i / size.y, i % size.y), size, mask_size);
        let sharp = unpack4x8unorm(frame[i]);
        let colour = mix(unpack4x8unorm(picture[i]), sharp, person);
        picture[i] = pack4x8unorm(vec4(colour.rgb, sharp.a));
    }
    """
    + BILINEAR,
    name="blend",
    reads={"frame": "u32", "mask": "f32"},
    writes={"picture": "u32"},
)


class BackgroundBlur:
    """Takes frames of any size, and compiles nothing after it is made."""

    def __init__(self, model: sc.Model) -> None:
        self.model = model
        self.resize, self.blur, self.blend = (
            kernel.load(device=self.model.device) for kernel in (RESIZE, BLUR, BLEND)
        )

    def __call__(self, rgba: np.ndarray) -> np.ndarray:
        """Both frames are uint8, of shape (height, width, 4)."""
        frame = sc.DeviceArray(np.ascontiguousarray(rgba).view("<u4")[..., 0], self.model.device)

        shape = self.model.inputs[0].shape
        small = self.resize(frame=frame, small=shape, threads=shape[1:3], on_device=True)["small"]
        (mask,) = self.model.run(small, on_device=True).values()

        picture, radius = frame, round(BLUR_RADIUS * max(frame.shape))
        for axis in (0, 1):
            (picture,) = self.blur(
                sharp=picture, blurred=frame.shape, axis=axis, radius=radius, on_device=True
            ).values()
        self.blend(frame=frame, mask=mask, picture=picture)
        return picture.numpy()[..., None].view(np.uint8)


def blur_background(model: sc.Model, photo: Image.Image) -> Image.Image:
    return Image.fromarray(BackgroundBlur(model)(np.asarray(photo.convert("RGBA"))))


if __name__ == "__main__":
    photo_command.main(__doc__, blur_background)
