"""From a frame in the application's texture to the person's mask in another."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image

from bench.probes.hosts import HOSTS

ON_DEVICE = "device"
_ROUNDS = 20

Size = tuple[int, int]


def time_frames(
    backend: str, model_file: str, frame_file: str, masks_file: str
) -> dict[str, float]:
    """Return each way's milliseconds, until its mask is in the texture. They take turns."""
    import shadercache as sc

    host, pixels = HOSTS[backend](), np.load(frame_file)["frame"]
    model = sc.load(model_file, device=host.device)
    shape = _, height, width, _ = model.inputs[0].shape
    blank = np.zeros((height, width, 1), np.uint8)
    frame, target = host.texture(pixels), host.texture(blank)

    def on_device() -> None:
        x = sc.DeviceArray.from_texture(frame, model.device, shape=shape)
        (mask,) = model.run(x, on_device=True).values()
        mask.reshape((height, width)).to_texture(target)

    def through_numpy(resize: Callable[[np.ndarray, Size], np.ndarray]) -> None:
        small = resize(host.pixels(frame, pixels), (width, height))
        (mask,) = model.run(small[None, ..., :3] / np.float32(255)).values()
        host.write_pixels(target, np.rint(255 * mask[0]).astype(np.uint8))

    ways = {
        ON_DEVICE: on_device,
        "OpenCV": partial(through_numpy, _resize_with_opencv),
        "Pillow": partial(through_numpy, _resize_with_pillow),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    masks = {}
    for _ in range(_ROUNDS):
        for name, way in ways.items():
            host.write_pixels(target, blank)
            started = time.perf_counter()
            way()
            masks[name] = host.pixels(target, blank)  # which waits for the device
            times[name].append(1000 * (time.perf_counter() - started))
    np.savez(masks_file, **masks)
    return {name: statistics.median(each) for name, each in times.items()}


def _resize_with_opencv(rgba: np.ndarray, size: Size) -> np.ndarray:
    """It reads four pixels for each result, as `from_texture` does."""
    import cv2

    return cv2.resize(rgba, size)


def _resize_with_pillow(rgba: np.ndarray, size: Size) -> np.ndarray:
    """It reads every pixel."""
    frame = Image.frombuffer("RGBX", rgba.shape[1::-1], rgba, "raw", "RGBX", 0, 1)
    return np.asarray(frame.resize(size, Image.Resampling.BILINEAR))
