// The hooks of team.wgsl for the sums of a matrix product.
alias Share = mat4x4<f32>;

fn merge(a: Share, b: Share) -> Share {
    return a + b;
}
