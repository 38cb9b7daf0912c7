// Squeeze-and-excite. Each workgroup works out the gate of one image for itself, in stages, and then
// scales its share of that image. The first stage finishes the means, and the others are layers.
var<workgroup> channels: array<f32, MOST_CHANNELS>;

// A thread group sums each quad of the stage's results. Every lane must call this.
fn run_stage(stage: i32, image: i32, lane: i32) {
    let terms: i32 = params.terms[stage];
    let quads: i32 = params.quads[stage];
    let size: i32 = params.group_sizes[stage];
    let spacing: i32 = divide_by_power(LANES, size);
    let index: ThreadIndex = thread_index(0, lane, size, spacing);
    let has_task: bool = index.task < quads;
    let start: i32 = params.starts[stage] + index.task;

    var sum: Partial = ZERO;
    // Every lane takes as many turns, or Microsoft's FXC refuses the barriers of the next stage.
    for (var first: i32 = 0; first < terms; first += size) {
        let term: i32 = first + index.thread;
        if has_task && term < terms {
            if stage == 0 {
                sum += sums[start + image * params.image_strides.w + term * params.pixel_strides.w];
            } else {
                sum += channels[term] * layers[start + term * quads];
            }
        }
    }
    sum = merge_thread_group(sum, lane, size, spacing);
    workgroupBarrier();
    if has_task && index.thread == 0 {
        if stage == 0 {
            sum = quotient(sum, vec4<f32>(params.divisor));
        } else {
            sum += layers[start + terms * quads];
            sum = activate(sum, params.activations[stage], params.alphas[stage], params.betas[stage]);
        }
        let first: i32 = 4 * index.task;
        channels[first] = sum.x;
        channels[first + 1] = sum.y;
        channels[first + 2] = sum.z;
        channels[first + 3] = sum.w;
    }
    workgroupBarrier();
}

fn run(group: i32, lane: i32) {
    let image: i32 = divide(group, params.shares);
    for (var stage: i32 = 0; stage < params.stages; stage++) {
        run_stage(stage, image, lane);
    }
    let quads: i32 = params.quads[params.stages - 1];
    let start: i32 = (group - image * params.shares) * params.share;
    let end: i32 = min(start + params.share, params.pixels * quads);
    for (var place: i32 = start + lane; place < end; place += LANES) {
        let pixel: i32 = divide(place, quads);
        let quad: i32 = place - pixel * quads;
        let at: vec4<i32> =
            params.origin + image * params.image_strides + pixel * params.pixel_strides + quad;
        let first: i32 = 4 * quad;
        var scaled: vec4<f32> = x[at.y] * vec4<f32>(
            channels[first], channels[first + 1], channels[first + 2], channels[first + 3],
        );
        if params.has_addend != 0 {
            scaled += addend[at.z];
        }
        y[at.x] = scaled;
    }
}
