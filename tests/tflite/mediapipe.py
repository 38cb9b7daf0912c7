"""MediaPipe's models, and photographs to run them on."""

import numpy as np
from PIL import Image
from skimage import data

from bench.models.downloads import from_wheel

# Boxes in the photograph of an astronaut.
_WHOLE, _PORTRAIT, _FACE = (0, 0, 512, 512), (80, 0, 380, 300), (150, 40, 300, 190)
_EYES = ((180, 80, 225, 125), (225, 80, 270, 125))

VIEWS = {
    "face_detection/face_detection_full_range_sparse": (_WHOLE, _PORTRAIT),
    "face_detection/face_detection_short_range": (_WHOLE, _PORTRAIT),
    "face_landmark/face_landmark": (_FACE, _WHOLE),
    "hand_landmark/hand_landmark_full": (_WHOLE, _FACE),
    "hand_landmark/hand_landmark_lite": (_WHOLE, _FACE),
    "holistic_landmark/hand_recrop": (_WHOLE, _FACE),
    "iris_landmark/iris_landmark": _EYES,
    "palm_detection/palm_detection_full": (_WHOLE, _FACE),
    "palm_detection/palm_detection_lite": (_WHOLE, _FACE),
    "pose_detection/pose_detection": (_WHOLE, _PORTRAIT),
    "pose_landmark/pose_landmark_full": (_WHOLE, _PORTRAIT),
    "selfie_segmentation/selfie_segmentation": (_WHOLE, _PORTRAIT),
    "selfie_segmentation/selfie_segmentation_landscape": (_WHOLE, _PORTRAIT),
}
SELFIE = "selfie_segmentation/selfie_segmentation"


def fetch(name):
    return from_wheel("mediapipe", "0.10.14", f"mediapipe/modules/{name}.tflite")


def photographs(name, shape):
    _, height, width, _ = shape
    photo = Image.fromarray(data.astronaut())
    views = (photo.resize((width, height), box=box) for box in VIEWS[name])
    return [np.asarray(view, np.float32)[None] / 255 for view in views]
