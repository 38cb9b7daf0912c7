// Many steps of a small recurrent layer. A workgroup has one sequence, and keeps its states.
// Sizes and strides count vectors of four units.
var<workgroup> hidden: array<vec4<f32>, MOST_QUADS>;
var<workgroup> recalled: array<vec4<f32>, MOST_SUMS>;

// The state's share of one gate, for four units. The weights are in panels of sixteen units.
fn recall(gate: i32, quad: i32) -> vec4<f32> {
    var sum: vec4<f32> = ZERO;
    if params.has_bias != 0 {
        sum = bias[params.bias_start + gate * params.bias_gate + quad];
    }
    var at: i32 = params.weights_start + gate * params.weights_gate;
    at += (quad >> 2u) * 16 * params.quads + (quad & 3);
    for (var k: i32 = 0; k < params.quads; k += 1) {
        let h: vec4<f32> = hidden[k];
        sum += h.x * weights[at] + h.y * weights[at + 4] + h.z * weights[at + 8] + h.w * weights[at + 12];
        at += 16;
    }
    return sum;
}

fn gate_sum(at: i32, gate: i32, quad: i32) -> vec4<f32> {
    return given[at + gate * params.given_gate] + recalled[gate * params.quads + quad];
}

fn run(group: i32, lane: i32) {
    let owns_units: bool = lane < params.quads;
    let tasks: i32 = params.gates * params.quads;
    let state: i32 = group * params.quads + lane;
    let cell_state: i32 = state + params.sequences * params.quads;
    // Padding may hold anything, and even times a zero weight a NaN would spread.
    let is_unit: vec4<bool> = 4 * lane + LANE < vec4<i32>(params.size);
    var h: vec4<f32> = ZERO;
    var cell: vec4<f32> = ZERO;
    if owns_units {
        h = select(ZERO, states[state], is_unit);
        if params.gates == 4 {
            cell = states[cell_state];
        }
        hidden[lane] = h;
    }
    for (var turn: i32 = 0; turn < params.turns; turn += 1) {
        let time: i32 = params.first + turn * params.direction;
        workgroupBarrier();
        // All lanes leave together. On Mesa 22's OpenGL, one that left early had a wrong sum.
        for (var start: i32 = 0; start < tasks; start += LANES) {
            let task: i32 = start + lane;
            if task < tasks {
                let gate: i32 = task / params.quads;
                recalled[task] = recall(gate, task - gate * params.quads);
            }
        }
        workgroupBarrier();
        if owns_units {
            // Past the end of its sequence, a state rests and the output is zero.
            var result: vec4<f32> = ZERO;
            if params.has_lengths == 0 || time < lengths[group] {
                let at: i32 = params.given_start + time * params.given_time + group * params.given_sequence + lane;
                let first: vec4<f32> = gate_sum(at, 0, lane);
                if params.gates == 4 {
                    cell = logistic(gate_sum(at, 2, lane)) * cell + logistic(first) * hyperbolic_tangent(gate_sum(at, 3, lane));
                    if params.cell_clip > 0.0 {
                        cell = keep_nan(cell, clamp(cell, vec4<f32>(-params.cell_clip), vec4<f32>(params.cell_clip)));
                    }
                    result = logistic(gate_sum(at, 1, lane)) * hyperbolic_tangent(cell);
                } else if params.gates == 3 {
                    let memory: vec4<f32> = logistic(gate_sum(at, 1, lane)) * recalled[2 * params.quads + lane];
                    let candidate: vec4<f32> = hyperbolic_tangent(given[at + 2 * params.given_gate] + memory);
                    result = candidate + logistic(first) * (h - candidate);
                } else {
                    result = hyperbolic_tangent(first);
                }
                h = select(ZERO, result, is_unit);
                hidden[lane] = h;
            }
            y[params.y_start + time * params.y_time + state] = result;
        }
    }
    if owns_units {
        states[state] = h;
        if params.gates == 4 {
            states[cell_state] = cell;
        }
    }
}
