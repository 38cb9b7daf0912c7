// Applies a table's `apply` to four elements at a time. An operand that is broadcast along the
// innermost axis has `splat` set, and one of its elements serves all four.
fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    if way.count <= 0 {
        return;
    }
    let step: vec4<i32> = params.step;
    let splat: vec4<bool> = params.splat != vec4<i32>(0);
    let operation: Operation = read_operation();
    var at: vec4<i32> = way.at;
    var first: Vector = Vector(0);
    var second: Vector = Vector(0);
    var third: Vector = Vector(0);
    var done: i32 = 0;
    loop {
        first = a[at.y >> 2u];
        first = select(first, Vector(first[at.y & 3]), splat.y);
        if OPERANDS > 1 && (done == 0 || step.z != 0) {
            second = b[at.z >> 2u];
            second = select(second, Vector(second[at.z & 3]), splat.z);
        }
        if OPERANDS > 2 {
            third = c[at.w >> 2u];
            third = select(third, Vector(third[at.w & 3]), splat.w);
        }
        // With fewer than three operands, the last offset counts the innermost axis instead.
        y[at.x >> 2u] = apply(operation, first, second, third, params.width - at.w);
        at += step;
        done++;
        if done >= way.count {
            break;
        }
    }
}
