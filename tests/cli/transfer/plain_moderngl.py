"""Draws a triangle and prints its middle pixel. It knows nothing of shadercache."""

import sys

import moderngl

context = moderngl.create_context(standalone=True, backend="egl")
target = context.simple_framebuffer((8, 8))
target.use()
for red in sys.argv[1:]:
    program = context.program(
        vertex_shader="""#version 330
        void main() { gl_Position = vec4(gl_VertexID / 2 * 4 - 1, gl_VertexID % 2 * 4 - 1, 0, 1); }
        """,
        fragment_shader=f"""#version 330
        out vec4 colour;
        void main() {{ colour = vec4({red} / 255.0, floor(gl_FragCoord.xy) / 255.0, 1); }}
        """,
    )
    context.vertex_array(program, []).render(vertices=3)
    print(*target.read((4, 4, 1, 1)))
context.release()
