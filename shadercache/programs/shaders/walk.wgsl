// One thread's way through up to four tensors: it starts at the offsets `at`, and takes `count`
// steps of `params.step`. A thread past the end has no steps.
struct Run {
    at: vec4<i32>,
    count: i32,
}

fn walk(thread: i32) -> Run {
    var at: vec4<i32> = params.origin;
    var rest: i32 = thread;
    // Counted up, Mesa would unroll this to the arrays' length, and take 30 ms more to compile.
    for (var left: i32 = params.axes; left > 0; left--) {
        let axis: i32 = params.axes - left;
        let extent: i32 = params.extents[axis];
        let outer: i32 = divide(rest, extent);
        at += (rest - outer * extent) * params.strides[axis];
        rest = outer;
    }
    let first: i32 = rest * params.run;
    return Run(at + first * params.step, min(params.run, params.length - first));
}
