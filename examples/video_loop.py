"""Blur the background of a video or a camera, with no pause at start-up.

    pip install ".[cpu]" opencv-python
    python examples/video_loop.py selfie_segmentation.tflite 0
    python examples/video_loop.py selfie_segmentation.tflite talk.mp4 --output blurred.mp4

The model is in the wheel of mediapipe 0.10.14, under mediapipe/modules/selfie_segmentation. The CPU
masks the first frames while the GPU's shaders compile or load.
"""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

import shadercache as sc

ESCAPE = 27


def frames_of(source: cv2.VideoCapture) -> Iterator[np.ndarray]:
    while (frame := source.read()[1]) is not None:
        yield frame


def blur_background(model: sc.Model, frame: np.ndarray) -> tuple[np.ndarray, str]:
    """The new frame, and the backend that masked it."""
    _, height, width, _ = model.inputs[0].shape
    small = cv2.cvtColor(cv2.resize(frame, (width, height)), cv2.COLOR_BGR2RGB)
    outputs = model.run(small[None] / np.float32(255))
    (chances,) = outputs.values()
    mask = cv2.resize(chances[0], frame.shape[1::-1])
    return cv2.blendLinear(frame, cv2.blur(frame, (25, 25)), mask, 1 - mask), outputs.backend


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("source", help="a video file, or the number of a camera")
    parser.add_argument("--output", type=Path, help="write an MP4 file instead of showing a window")
    arguments = parser.parse_args()
    if arguments.output and arguments.output.resolve() == Path(arguments.source).resolve():
        parser.error("the output would overwrite the source")
    source = cv2.VideoCapture(
        int(arguments.source) if arguments.source.isdigit() else arguments.source
    )
    if not source.isOpened():
        parser.error(f"cannot read video from {arguments.source!r}")
    try:
        model = sc.load(arguments.model, fallback="cpu")
    except sc.ShaderCacheError as error:
        parser.error(str(error))
    if len(model.outputs) != 1 or [(x.shape or ())[3:] for x in model.inputs] != [(3,)]:
        parser.error("the model must take one channels-last picture, and give one mask")

    with model, ExitStack() as cleanup:
        writer = last_backend = None
        for number, frame in enumerate(frames_of(source)):
            result, backend = blur_background(model, frame)
            if backend != last_backend:
                print(f"frame {number}: {(last_backend := backend)}")
            if not arguments.output:
                cv2.imshow("shadercache", result)
                if cv2.waitKey(1) == ESCAPE:
                    break
                continue
            if writer is None:
                codec, rate = cv2.VideoWriter.fourcc(*"mp4v"), source.get(cv2.CAP_PROP_FPS) or 30
                writer = cv2.VideoWriter(arguments.output, codec, rate, frame.shape[1::-1])
                cleanup.callback(writer.release)
                if not writer.isOpened():
                    parser.error(f"cannot write {str(arguments.output)!r}")
            writer.write(result)


if __name__ == "__main__":
    main()
