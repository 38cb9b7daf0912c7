// Steps through a window's taps, width first. After the last, z reaches `taps.z`.
fn next_tap(tap: vec4<i32>, taps: vec4<i32>) -> vec4<i32> {
    let x: bool = tap.x + 1 >= taps.x;
    let y: bool = x && tap.y + 1 >= taps.y;
    return vec4<i32>(select(tap.x + 1, 0, x), select(tap.y + i32(x), 0, y), tap.z + i32(y), 0);
}

fn offset_of(place: vec4<i32>, strides: vec4<i32>) -> i32 {
    let parts: vec4<i32> = place * strides;
    return parts.x + parts.y + parts.z + parts.w;
}

fn within(place: vec4<i32>, size: vec4<i32>) -> vec4<bool> {
    return bitcast<vec4<u32>>(place) < bitcast<vec4<u32>>(size);
}

// The place of the `index`th element of a block of `size`, width first.
fn place_of(index: i32, size: vec4<i32>) -> vec4<i32> {
    let line: i32 = divide(index, size.x);
    let plane: i32 = divide(line, size.y);
    let image: i32 = divide(plane, size.z);
    return vec4<i32>(index, line, plane, image) - vec4<i32>(line, plane, image, 0) * size;
}
