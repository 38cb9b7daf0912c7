// What a matrix core adds to convolve. A row is one place of the output, and a matrix product is a
// convolution with one tap. A term's place is (quad of channels, tap in width, height, depth).

// Read once, because Mesa 22 repeats a load inside a loop for every lane.
struct Geometry {
    terms: vec4<i32>,
    depth: i32,
    dilation: vec4<i32>,
    input_size: vec4<i32>,
    output_size: vec4<i32>,
    x_strides: vec4<i32>,
    y_strides: vec4<i32>,
    weight_strides: vec4<i32>,
}

// Where a row's first tap reads, and where its results go.
struct Row {
    corner: vec4<i32>,
    x_at: i32,
    y_at: i32,
}

// Where one tap of a row reads. It is outside in the padding, and past the last row.
struct Source {
    at: i32,
    inside: bool,
}

fn read_geometry() -> Geometry {
    return Geometry(
        vec4<i32>((params.depth + 3) >> 2u, params.taps.xyz),
        params.depth,
        params.dilation,
        params.input_size,
        params.output_size,
        params.x_strides,
        params.y_strides,
        params.weight_strides,
    );
}

fn row_at(geometry: Geometry, tile: Tile, place: vec4<i32>) -> Row {
    let corner: vec4<i32> = place * params.stride + params.first_tap;
    return Row(
        corner,
        tile.origin.y + offset_of(corner, geometry.x_strides),
        tile.origin.x + offset_of(place, geometry.y_strides),
    );
}

fn source_of(geometry: Geometry, row: Row, tap: vec3<i32>) -> Source {
    let shift: vec4<i32> = vec4<i32>(tap * geometry.dilation.xyz, 0);
    return Source(
        row.x_at + offset_of(shift, geometry.x_strides),
        all(within(row.corner + shift, geometry.input_size)),
    );
}

fn load_quad(geometry: Geometry, source: Source, quad: i32) -> vec4<f32> {
    let present: vec4<bool> = channels_of(quad, geometry.depth) & vec4<bool>(source.inside);
    return select(ZERO, x[select(0, source.at + quad, source.inside)], present);
}

fn load(geometry: Geometry, row: Row, term: vec4<i32>) -> vec4<f32> {
    return load_quad(geometry, source_of(geometry, row, term.yzw), term.x);
}

// How far on from its column a term's first weight is. The next is `weight_strides.w` further.
fn term_offset(geometry: Geometry, term: vec4<i32>) -> i32 {
    return offset_of(vec4<i32>(term.yzw, 4 * term.x), geometry.weight_strides);
}
