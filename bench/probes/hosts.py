"""An application's renderer, with one interface for both libraries."""

import numpy as np

_GL_TYPES = {"uint8": "f1", "float16": "f2", "float32": "f4"}
_WGPU_TYPES = {"uint8": "8unorm", "float16": "16float", "float32": "32float"}


class ModernglHost:
    channel_counts = (1, 2, 3, 4)

    def __init__(self, *, on_display=False):
        import moderngl

        settings = {} if on_display else {"backend": "egl"}
        self.device = moderngl.create_context(standalone=True, **settings)

    def make_current(self):
        self.device.__enter__()

    def texture(self, pixels, **options):
        height, width, channels = pixels.shape
        options = {"dtype": _GL_TYPES.get(pixels.dtype.name)} | options
        return self.device.texture((width, height), channels, pixels.tobytes(), **options)

    def write_pixels(self, texture, pixels):
        texture.write(pixels.tobytes())

    def pixels(self, texture, like):
        return np.frombuffer(texture.read(), like.dtype).reshape(like.shape)

    def buffer(self, values):
        return self.device.buffer(values.tobytes())

    def write(self, buffer, values):
        buffer.write(values.tobytes())

    def read(self, buffer):
        return np.frombuffer(buffer.read(), np.float32)

    def release(self, resource):
        resource.release()


class WgpuHost:
    channel_counts = (1, 2, 4)

    def __init__(self, **limits):
        import wgpu

        self.device = wgpu.gpu.request_adapter_sync().request_device_sync(required_limits=limits)

    def make_current(self):
        """wgpu has no such thing."""

    def texture(self, pixels, **options):
        height, width, channels = pixels.shape
        format = "rgba"[:channels] + _WGPU_TYPES.get(pixels.dtype.name, "")
        options = {"format": format, "usage": "COPY_SRC|COPY_DST|TEXTURE_BINDING"} | options
        texture = self.device.create_texture(size=(width, height, 1), **options)
        self.write_pixels(texture, pixels)
        return texture

    def write_pixels(self, texture, pixels):
        rows, queue = _rows(pixels), self.device.queue
        queue.write_texture({"texture": texture}, pixels.tobytes(), rows, texture.size)

    def pixels(self, texture, like):
        content = self.device.queue.read_texture({"texture": texture}, _rows(like), texture.size)
        return np.frombuffer(content, like.dtype).reshape(like.shape)

    def buffer(self, values, usage="STORAGE|COPY_SRC|COPY_DST"):
        return self.device.create_buffer_with_data(data=values.tobytes(), usage=usage)

    def write(self, buffer, values):
        self.device.queue.write_buffer(buffer, 0, values.tobytes())

    def read(self, buffer):
        return np.frombuffer(self.device.queue.read_buffer(buffer), np.float32)

    def release(self, resource):
        resource.destroy()


HOSTS = {"moderngl": ModernglHost, "wgpu": WgpuHost}


def _rows(pixels):
    return {"bytes_per_row": pixels[0].nbytes}
