// Places in a block of four axes, the first of which runs fastest. The last has no end, so a place
// is past the block once its `w` reaches the block's.
const NEXT: vec4<i32> = vec4<i32>(1, 0, 0, 0);

fn place_of(index: i32, size: vec4<i32>) -> vec4<i32> {
    let line: i32 = divide(index, size.x);
    let plane: i32 = divide(line, size.y);
    let image: i32 = divide(plane, size.z);
    return vec4<i32>(index, line, plane, image) - vec4<i32>(line, plane, image, 0) * size;
}

// Adds two places as one adds digits, which spares a loop its divisions.
fn advance(place: vec4<i32>, step: vec4<i32>, size: vec4<i32>) -> vec4<i32> {
    let sum: vec4<i32> = place + step;
    let x: bool = sum.x >= size.x;
    let y: bool = sum.y + i32(x) >= size.y;
    let z: bool = sum.z + i32(y) >= size.z;
    let carried: vec4<i32> = sum + vec4<i32>(0, i32(x), i32(y), i32(z));
    return select(carried, carried - size, vec4<bool>(x, y, z, false));
}

// Steps through a window's taps. After the last, `w` is 1.
fn next_tap(tap: vec4<i32>, taps: vec4<i32>) -> vec4<i32> {
    return advance(tap, NEXT, taps);
}

fn offset_of(place: vec4<i32>, strides: vec4<i32>) -> i32 {
    let parts: vec4<i32> = place * strides;
    return parts.x + parts.y + parts.z + parts.w;
}

fn within(place: vec4<i32>, size: vec4<i32>) -> vec4<bool> {
    return bitcast<vec4<u32>>(place) < bitcast<vec4<u32>>(size);
}
