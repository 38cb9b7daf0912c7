// Two blocks of four rows by four columns, one above the other.
struct Blocks {
    upper: mat4x4<f32>,
    lower: mat4x4<f32>,
}
