// The core of Conv, ConvTranspose, Gemm and MatMul. A row is one place of the output, and a matrix
// product is a convolution with one tap. A thread keeps ROWS rows by 16 columns in registers; each
// row's 16 columns are one mat4x4, as are the weights of one input channel.

struct Row {
    corner: vec4<i32>,
    x_at: i32,
    y_at: i32,
}

// Where a row reads at one tap, and how many channels count there: none in the padding.
struct Source {
    at: i32,
    depth: i32,
}

fn locate(index: i32, batch: vec4<i32>) -> Row {
    let place: vec4<i32> = place_of(min(index, params.rows - 1), params.output_size);
    let corner: vec4<i32> = place * params.stride + params.first_tap;
    return Row(corner, batch.y + offset_of(corner, params.x_strides), batch.x + offset_of(place, params.y_strides));
}

fn source(row: Row, shift: vec4<i32>, shift_offset: i32, size: vec4<i32>, depth: i32) -> Source {
    let inside: bool = all(within(row.corner + shift, size).xyz);
    return Source(select(0, row.x_at + shift_offset, inside), select(0, depth, inside));
}

fn load(origin: Source, quad: i32) -> vec4<f32> {
    return select(ZERO, x[origin.at + quad], 4 * quad + LANE < vec4<i32>(origin.depth));
}

fn run(group: i32, lane: i32) {
    let block: i32 = divide(group, params.panels);
    let panel: i32 = group - block * params.panels;
    let product: i32 = divide(block, params.row_blocks);
    let batch: vec4<i32> = walk(product).at;
    let first_row: i32 = ((block - product * params.row_blocks) * LANES + lane) * ROWS;
    let row0: Row = locate(first_row, batch);
    let row1: Row = locate(first_row + 1, batch);
    let row2: Row = locate(first_row + 2, batch);
    let row3: Row = locate(first_row + 3, batch);

    let epilogue: Epilogue = read_epilogue();
    let first_quad: i32 = 4 * panel;
    let last_quad: i32 = min(first_quad + 3, (params.columns - 1) >> 2u);
    var sum0: mat4x4<f32> = mat4x4<f32>(
        bias_at(epilogue, batch.w + first_quad),
        bias_at(epilogue, batch.w + min(first_quad + 1, last_quad)),
        bias_at(epilogue, batch.w + min(first_quad + 2, last_quad)),
        bias_at(epilogue, batch.w + last_quad),
    );
    var sum1: mat4x4<f32> = sum0;
    var sum2: mat4x4<f32> = sum0;
    var sum3: mat4x4<f32> = sum0;

    let taps: vec4<i32> = params.taps;
    let dilation: vec4<i32> = params.dilation;
    let size: vec4<i32> = params.input_size;
    let x_strides: vec4<i32> = params.x_strides;
    let weight_strides: vec4<i32> = params.weight_strides;
    let panel_at: i32 = batch.z + panel * params.panel_stride;
    let depth: i32 = params.depth;
    // Both loops test at the end: Mesa 22 runs a loop's body once more after a test at the start.
    var tap: vec4<i32> = vec4<i32>(0);
    loop {
        let shift: vec4<i32> = tap * dilation;
        let shift_offset: i32 = offset_of(shift, x_strides);
        let source0: Source = source(row0, shift, shift_offset, size, depth);
        let source1: Source = source(row1, shift, shift_offset, size, depth);
        let source2: Source = source(row2, shift, shift_offset, size, depth);
        let source3: Source = source(row3, shift, shift_offset, size, depth);
        var at: i32 = panel_at + offset_of(tap, weight_strides);
        var quad: i32 = 0;
        loop {
            let x0: vec4<f32> = load(source0, quad);
            let x1: vec4<f32> = load(source1, quad);
            let x2: vec4<f32> = load(source2, quad);
            let x3: vec4<f32> = load(source3, quad);
            var w: mat4x4<f32> = weights[at];
            sum0 += w * x0.x; sum1 += w * x1.x; sum2 += w * x2.x; sum3 += w * x3.x;
            w = weights[at + weight_strides.w];
            sum0 += w * x0.y; sum1 += w * x1.y; sum2 += w * x2.y; sum3 += w * x3.y;
            w = weights[at + 2 * weight_strides.w];
            sum0 += w * x0.z; sum1 += w * x1.z; sum2 += w * x2.z; sum3 += w * x3.z;
            w = weights[at + 3 * weight_strides.w];
            sum0 += w * x0.w; sum1 += w * x1.w; sum2 += w * x2.w; sum3 += w * x3.w;
            at += 4 * weight_strides.w;
            quad++;
            if 4 * quad >= depth {
                break;
            }
        }
        tap = next_tap(tap, taps);
        if tap.z >= taps.z {
            break;
        }
    }

    // The tile moves through one copy of the epilogue, which keeps the program quick to compile.
    // With one row, nothing moves, and the compiler drops all the work for the other three.
    var y_at: vec4<i32> = vec4<i32>(row0.y_at, row1.y_at, row2.y_at, row3.y_at);
    var rows: i32 = min(ROWS, params.rows - first_row);
    if rows <= 0 {
        return;
    }
    loop {
        var quad: i32 = first_quad;
        loop {
            store(epilogue, y_at.x + quad, sum0[0]);
            sum0 = mat4x4<f32>(sum0[1], sum0[2], sum0[3], sum0[3]);
            quad++;
            if quad > last_quad {
                break;
            }
        }
        rows--;
        if ROWS == 1 || rows == 0 {
            break;
        }
        sum0 = sum1; sum1 = sum2; sum2 = sum3;
        y_at = y_at.yzww;
    }
}
