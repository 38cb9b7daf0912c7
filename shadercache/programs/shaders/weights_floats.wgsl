// Loads weights of float32. Every format has these hooks, and takes the same indices: they count
// quads of columns, as if each were a vector of floats. Only packed formats need the factors.
alias Panel = i32;
alias Factors = i32;

fn panel_of(at: i32) -> Panel {
    return 0;
}

fn starts_block(panel: Panel, at: i32, step: i32) -> bool {
    return false;
}

fn factors_at(panel: Panel, at: i32) -> Factors {
    return 0;
}

fn weight_row(factors: Factors, at: i32) -> vec4<f32> {
    return weights[at];
}

// The four channels of a term.
fn weight_block(factors: Factors, at: vec4<i32>) -> mat4x4<f32> {
    return mat4x4<f32>(weights[at.x], weights[at.y], weights[at.z], weights[at.w]);
}
