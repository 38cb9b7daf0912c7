// The float operators that networks spend time in, each followed by an activation.
const OPERANDS: i32 = 2;
alias Vector = vec4<f32>;

fn apply(operation: Operation, a: Vector, b: Vector, c: Vector, valid: i32) -> Vector {
    var y: Vector = a;
    switch operation.opcode {
        case Add: { y = a + b; }
        case Sub: { y = a - b; }
        case Mul: { y = a * b; }
        case Div: { y = quotient(a, b); }
        case Max: { y = maximum(a, b); }
        case Min: { y = minimum(a, b); }
        case PRelu: { y = select(a, a * b, a < ZERO); }
        default: {}
    }
    return activate(y, operation.activation, operation.alpha, operation.beta);
}
