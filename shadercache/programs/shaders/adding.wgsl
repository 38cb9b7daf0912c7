// The hook of thread_group.wgsl for a plain sum.
alias Partial = vec4<f32>;

fn merge(a: Partial, b: Partial) -> Partial {
    return a + b;
}
