// Attention with an online softmax: what the cores share. A workgroup takes a tile of rows and of
// columns, and one part of the keys. A row is one query of one head, and heads that have the same
// keys share a tile.
const LOWEST: f32 = -3.4028234e38;
const NO_BLOCK: mat4x4<f32> = mat4x4<f32>(ZERO, ZERO, ZERO, ZERO);

struct Task {
    // Where it starts in y, the queries, the keys and the values, in quads.
    origin: vec4<i32>,
    // The same for the bias, the condition and the lengths, in elements.
    mask_origin: vec4<i32>,
    // Its first row, key and quad of columns.
    first: vec4<i32>,
}

// Of four rows: which query each is, and of which of the heads that share keys.
struct Rows {
    query: vec4<i32>,
    head: vec4<i32>,
}

// The keys that a task visits, and the position of the first query among all keys.
struct Span {
    begin: i32,
    end: i32,
    position: i32,
}

fn task_of(group: i32) -> Task {
    var task: Task = Task(params.origin, params.mask_origin, vec4<i32>(0));
    var rest: i32 = group;
    for (var left: i32 = params.axes; left > 0; left--) {
        let axis: i32 = params.axes - left;
        let extent: i32 = params.extents[axis];
        let outer: i32 = divide(rest, extent);
        let index: i32 = rest - outer * extent;
        task.origin += index * params.strides[3 * axis];
        task.mask_origin += index * params.strides[3 * axis + 1];
        task.first += index * params.strides[3 * axis + 2];
        rest = outer;
    }
    return task;
}

// Rows past the end repeat the last.
fn rows_at(numbers: vec4<i32>) -> Rows {
    let row: vec4<i32> = min(numbers, vec4<i32>(params.rows - 1));
    let query: vec4<i32> = vec4<i32>(vec4<u32>(row) / vec4<u32>(u32(params.heads)));
    return Rows(query, row - query * params.heads);
}

// `operand` counts y, the queries, the bias and the condition.
fn offsets(rows: Rows, operand: i32) -> vec4<i32> {
    return rows.query * params.query_strides[operand] + rows.head * params.head_strides[operand];
}

fn span_of(task: Task) -> Span {
    let count: i32 = params.key_count;
    let given: i32 = clamp(lengths[task.mask_origin.z], -1, count) + params.length_addend;
    let length: i32 = select(count, clamp(given, 0, count), params.has_lengths != 0);
    let position: i32 = params.first_position + params.ends_at_length * length;
    let first: i32 = position + divide(task.first.x, params.heads);
    let last: i32 = position + divide(task.first.x + TILE_ROWS - 1, params.heads);
    let begin: i32 = max(task.first.y, first - params.visited_before);
    let end: i32 = min(task.first.y + params.part_keys, last + params.visited_after + 1);
    return Span(begin, min(end, length), position);
}

// A summary is a row's largest score, the sum of its weights, and how many keys its masks let it
// see. The sum is NaN if a score was NaN or +infinity. A row that is zeroed has the factor zero,
// so a value that is not finite still gives NaN, as it does with weights of zero.
fn normaliser(summary: vec4<f32>) -> vec4<f32> {
    let undefined: bool = is_nan(summary).y || summary.y == 0.0;
    var zeroed: bool = false;
    switch params.zeroed_rows {
        case Undefined: { zeroed = undefined; }
        case FullyMasked: { zeroed = summary.z == 0.0; }
        default: {}
    }
    return select(nan_where(vec4<bool>(undefined), ONE / summary.y), ZERO, zeroed);
}

// The columns of a block take turns at its front, so that no index is a variable.
fn rotated(block: mat4x4<f32>, last: vec4<f32>) -> mat4x4<f32> {
    return mat4x4<f32>(block[1], block[2], block[3], last);
}

fn largest_of(a: mat4x4<f32>) -> vec4<f32> {
    return max(max(a[0], a[1]), max(a[2], a[3]));
}

fn add_columns(sum: vec4<f32>, a: mat4x4<f32>, factors: vec4<f32>) -> vec4<f32> {
    return sum + a[0] * factors.x + a[1] * factors.y + a[2] * factors.z + a[3] * factors.w;
}
