"""The wgpu backend and its calls into wgpu-native."""
