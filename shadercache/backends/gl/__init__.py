"""The moderngl backend and its calls into EGL and OpenGL."""
