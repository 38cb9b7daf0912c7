// What stands in for elementwise.wgsl in a hardware GPU's arithmetic: the operation, and then any
// further links, on four elements. A link's operands are `a`, `b` and `c` by their positions, or:
const PREVIOUS: i32 = -1;
const CONSTANT: i32 = -2;

fn operand(source: i32, tensors: mat4x4<f32>, constant: f32) -> Vector {
    let tensor: Vector = select(select(tensors[0], tensors[1], source == 1), tensors[2], source == 2);
    return select(select(tensor, tensors[3], source == PREVIOUS), Vector(constant), source == CONSTANT);
}

fn spread(quad: Vector, at: i32, splat: i32) -> Vector {
    return select(quad, Vector(quad[at & 3]), splat != 0);
}

fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    if way.count <= 0 {
        return;
    }
    let at: vec4<i32> = way.at;
    let first: Vector = spread(a[at.y >> 2u], at.y, params.splat.y);
    let second: Vector = spread(b[at.z >> 2u], at.z, params.splat.z);
    var third: Vector = ZERO;
    if params.has_third != 0 {
        third = spread(c[at.w >> 2u], at.w, params.splat.w);
    }
    var operation: Operation = read_operation();
    var left: Vector = first;
    var right: Vector = second;
    var link: i32 = 0;
    loop {
        left = apply(operation, left, right, ZERO, 0);
        if link >= params.links {
            break;
        }
        let codes: vec4<i32> = params.link_codes[link];
        operation.opcode = codes.x;
        operation.activation = codes.y;
        operation.alpha = params.link_alphas[link];
        operation.beta = params.link_betas[link];
        let values: mat4x4<f32> = mat4x4<f32>(first, second, third, left);
        left = operand(codes.z, values, params.link_constants[link]);
        right = operand(codes.w, values, params.link_constants[link]);
        link++;
    }
    y[at.x >> 2u] = left;
}
