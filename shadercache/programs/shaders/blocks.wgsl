// The hooks of thread_group.wgsl for the sums of a matrix product.
alias Partial = mat4x4<f32>;

fn merge(a: Partial, b: Partial) -> Partial {
    return a + b;
}
