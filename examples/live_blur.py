"""Blur the background of a camera or a video in a window. No frame comes back from the GPU.

    pip install glfw opencv-python
    pip download --no-deps mediapipe==0.10.14
    python examples/live_blur.py mediapipe-0.10.14-*.whl 0
    python examples/live_blur.py mediapipe-0.10.14-*.whl talk.mp4

The first argument is that wheel, or a selfie model's own .tflite file. The window opens at once,
and blurs everything until the model is ready. Escape closes it.
"""

import argparse
import time
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cv2
import glfw
import moderngl
import numpy as np

import shadercache as sc

IN_WHEEL = "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite"

CORNERS = """
#version 330
out vec2 place;

void main() {
    vec2 corner = 2.0 * vec2(gl_VertexID & 1, gl_VertexID >> 1);
    place = vec2(corner.x, 1.0 - corner.y);  // The frame's first row is its top.
    gl_Position = vec4(2.0 * corner - 1.0, 0.0, 1.0);
}
"""

COMPOSITE = """
#version 330
uniform sampler2D frame, mask;
in vec2 place;
out vec4 colour;

void main() {
    // Averages a few texels of a small mipmap.
    vec2 size = vec2(textureSize(frame, 0));
    float spacing = max(size.x, size.y) / 64.0;
    vec4 sum = vec4(0.0);
    for (int tap = 0; tap < 9; tap++) {
        vec2 shift = vec2(tap % 3 - 1, tap / 3 - 1) * spacing / size;
        sum += textureLod(frame, place + shift, log2(spacing));
    }
    colour = mix(sum / 9.0, texture(frame, place), texture(mask, place).r);
}
"""

# Mixes each mask with those before it, so that the outline does not flicker.
STEADY = sc.Kernel(
    "fn run(i: i32) { mask[i] = mix(mask[i], latest[i], 0.7); }",
    name="steady",
    reads={"latest": "f32"},
    writes={"mask": "f32"},
)


class Segmenter:
    """Finds the person in one texture, and writes the mask to another."""

    def __init__(self, context: moderngl.Context, model: sc.Model, steady: sc.LoadedKernel) -> None:
        if len(model.outputs) != 1 or [(x.shape or ())[3:] for x in model.inputs] != [(3,)]:
            raise ValueError("the model must take one channels-last picture, and give one mask")
        self.model, self.steady = model, steady
        _, height, width, _ = model.outputs[0].shape
        self.mask = sc.DeviceArray(np.zeros((height, width)), model.device)
        self.texture = context.texture((width, height), 1)
        self.texture.repeat_x = self.texture.repeat_y = False

    def mask_of(self, frame: moderngl.Texture) -> moderngl.Texture:
        x = sc.DeviceArray.from_texture(frame, self.model.device, shape=self.model.inputs[0].shape)
        (latest,) = self.model.run(x, on_device=True).values()
        self.steady(latest=latest, mask=self.mask)
        self.mask.to_texture(self.texture)
        return self.texture


class BackgroundBlur:
    """Draws frames of one size into the context's current framebuffer."""

    def __init__(self, context: moderngl.Context, model: sc.Model, size: tuple[int, int]) -> None:
        self.context, self.model, self.segmenter = context, model, None
        self.steady = ThreadPoolExecutor().submit(STEADY.load, device=context, progress=False)
        self.frame, self.nobody = context.texture(size, 4), context.texture((1, 1), 1, b"\0")
        self.frame.repeat_x = self.frame.repeat_y = False
        program = context.program(vertex_shader=CORNERS, fragment_shader=COMPOSITE)
        program["mask"] = 1
        self.triangle = context.vertex_array(program, [])

    def draw(self, rgba: np.ndarray) -> None:
        self.frame.write(rgba)
        self.frame.build_mipmaps()
        if not self.segmenter and self.model.wait(0) and self.steady.done():
            self.segmenter = Segmenter(self.context, self.model, self.steady.result())
        mask = self.segmenter.mask_of(self.frame) if self.segmenter else self.nobody
        self.frame.use(0)
        mask.use(1)
        self.triangle.render(vertices=3)


def frames_of(source: cv2.VideoCapture) -> Iterator[np.ndarray]:
    """Yield a camera's frames, or a file's at its own pace, over and over."""
    is_file = source.get(cv2.CAP_PROP_FRAME_COUNT) > 0
    period = 1 / (source.get(cv2.CAP_PROP_FPS) or 30) if is_file else 0
    while True:
        due, (_, frame) = time.monotonic() + period, source.read()
        if frame is None and is_file and source.set(cv2.CAP_PROP_POS_FRAMES, 0):
            _, frame = source.read()
        if frame is None:
            return
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA)
        time.sleep(max(0, due - time.monotonic()))


def model_file(path: Path) -> Path | bytes:
    if path.suffix != ".whl":
        return path
    with zipfile.ZipFile(path) as wheel:
        return wheel.read(IN_WHEEL)


def show(model_path: Path, source: cv2.VideoCapture) -> None:
    size = int(source.get(cv2.CAP_PROP_FRAME_WIDTH)), int(source.get(cv2.CAP_PROP_FRAME_HEIGHT))
    if not (glfw.init() and (window := glfw.create_window(*size, "shadercache", None, None))):
        raise OSError("cannot open a window")
    glfw.make_context_current(window)
    context = moderngl.create_context()
    with sc.load(model_file(model_path), device=context, wait=False) as model:
        blur = BackgroundBlur(context, model, size)
        for rgba in frames_of(source):
            context.viewport = (0, 0, *glfw.get_framebuffer_size(window))
            blur.draw(rgba)
            glfw.swap_buffers(window)
            glfw.poll_events()
            if glfw.window_should_close(window) or glfw.get_key(window, glfw.KEY_ESCAPE):
                break


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("source", help="a video file, or the number of a camera")
    arguments = parser.parse_args()
    name = arguments.source
    if not (source := cv2.VideoCapture(int(name) if name.isdigit() else name)).isOpened():
        parser.error(f"cannot read video from {name!r}")
    try:
        with suppress(KeyboardInterrupt):
            show(arguments.model, source)
    except (OSError, ValueError, KeyError, zipfile.BadZipFile, sc.ShaderCacheError) as error:
        parser.exit(2, f"error: {error}\n")
    finally:
        glfw.terminate()


if __name__ == "__main__":
    main()
