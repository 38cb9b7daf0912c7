"""Says what a file is, when it is not the model that someone took it for."""

import re

_EXPORT = "export it to ONNX or TFLite first"
_SIGNATURES = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"LITERTLM": "a LiteRT-LM bundle, which holds several models and a tokeniser",
    b"PK\x03\x04": f"a PyTorch checkpoint or another zip archive; {_EXPORT}",
    b"\x80": f"a PyTorch checkpoint or another pickle; {_EXPORT}",
    b"\x89HDF": f"a Keras or other HDF5 file; {_EXPORT}",
    b"GGUF": f"a GGUF file; {_EXPORT}",
    b"\x1f\x8b": "a gzip archive; unpack it first",
}
_AS_BINARY = 'convert it with onnx.save(onnx.load(FILE, format="{}"), "model.onnx")'
_ONNX_TEXT = "ONNX as text; " + _AS_BINARY
# The first pattern that matches the start of a text says what it is.
_TEXTS = {
    rb"<\s*\w+\s*:\s*[\d\[\"]|[\w\"]+\s*\([^)]*\)\s*=>": _ONNX_TEXT.format("onnxtxt"),
    rb"(ir_version|producer_name)\s*:|(graph|opset_import)\s*\{": _ONNX_TEXT.format("textproto"),
    rb'\{\s*"ir(_v|V)ersion"': "ONNX as JSON; " + _AS_BINARY.format("json"),
    rb"(<\?xml[^>]*>\s*)?<net\b": f"an OpenVINO model; {_EXPORT}",
    rb"(?is)(?=<).*<(!doctype html|html|head|body)\b": (
        "an HTML page; the download gave a web page instead of the file"
    ),
    rb"<": "XML or HTML, such as a server's error message",
    rb"\{": "JSON text",
}


def describe(content: bytes) -> str:
    if not content:
        return "it is empty"
    if content[4:8] == b"ORTM":
        return "it looks like ONNX Runtime's own .ort format; load the .onnx file that it came from"
    if content[8:10] == b'{"':
        return f"it looks like safetensors weights, which hold no graph; {_EXPORT}"
    if content[0] == 0x08:  # ONNX's first field, the format version
        return f"it starts like ONNX, but is truncated or damaged ({len(content):,} bytes)"
    # MediaPipe puts two bytes before the archive, and a zip ends with its list of names.
    if b"PK\x03\x04" in content[:8] and b".tflite" in content[-4096:]:
        return "it looks like a MediaPipe task or another zip of .tflite files; unpack it first"
    start = content[:4096].removeprefix(b"\xef\xbb\xbf").lstrip()
    for signature, description in _SIGNATURES.items():
        if start.startswith(signature):
            return f"it looks like {description}"
    text = re.sub(rb"(?m)^[ \t]*#.*", b"", start).lstrip()
    for pattern, description in _TEXTS.items():
        if re.match(pattern, text):
            return f"it looks like {description}"
    return f"it starts with {content[:16]!r}"
