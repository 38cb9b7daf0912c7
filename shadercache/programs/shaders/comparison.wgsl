// Comparisons of any type. Only `Same` takes a NaN for equal to another.
const OPERANDS: i32 = 2;
alias Vector = vec4<u32>;

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    let p: Vector = ranks(a, operation.kind);
    let q: Vector = ranks(b, operation.kind);
    let ordered: vec4<bool> = (max(p, q) != NAN_RANK) | vec4<bool>(operation.kind != Float);
    var y: vec4<bool> = ordered;
    switch operation.opcode {
        case Equal: { y = ordered & (p == q); }
        case Greater: { y = ordered & (p > q); }
        case GreaterOrEqual: { y = ordered & (p >= q); }
        case Less: { y = ordered & (p < q); }
        case LessOrEqual: { y = ordered & (p <= q); }
        case Same: { y = p == q; }
        default: {}
    }
    return Vector(y);
}
