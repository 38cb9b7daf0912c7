// The table of reductions, and the hooks of thread_group.wgsl for them.
alias Partial = vec4<f32>;

fn combine(opcode: i32, a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    var y: vec4<f32> = a;
    switch opcode {
        case Sum: { y = a + b; }
        case Max: { y = maximum(a, b); }
        case Min: { y = minimum(a, b); }
        case Prod: { y = a * b; }
        default: {}
    }
    return y;
}

fn merge(a: Partial, b: Partial) -> Partial {
    return combine(params.opcode, a, b);
}
