"""MediaPipe's selfie model on a 1080p frame that the application holds as a texture."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image
from skimage import data

from bench.harness import Harness
from bench.models.downloads import from_wheel
from bench.probes.frames import ON_DEVICE, time_frames
from bench.probes.runtimes import BACKENDS
from bench.results import Figures
from bench.schedule import Comparison, TrialError

_SELFIE = "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite"
_SIZE = 1920, 1080
# In levels of 255. The way through NumPy also rounds the model's input to 8 bits.
_MOST_MEAN_DIFFERENCE = 1


def frames(harness: Harness) -> Iterator[Comparison]:
    yield Comparison("frames", "1080p", {name: partial(_time, harness, name) for name in BACKENDS})


def _time(harness: Harness, backend: str) -> Figures:
    frame = np.asarray(Image.fromarray(data.astronaut()).resize(_SIZE).convert("RGBA"))
    model, masks_file = from_wheel("mediapipe", "0.10.14", _SELFIE), harness.folder() / "masks.npz"
    arguments = backend, model, harness.saved({"frame": frame}), masks_file
    times = harness.call(harness.kept_caches(backend), time_frames, *arguments)
    masks = np.load(masks_file)
    if np.abs(1.0 * masks[ON_DEVICE] - masks["OpenCV"]).mean() > _MOST_MEAN_DIFFERENCE:
        raise TrialError("the mask on the device differs from the one through NumPy")
    return dict(times)
