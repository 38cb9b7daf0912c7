// Gathers rows of a packed table, four elements at a time. The table is laid out as a product's
// weights, with a column for each row, so that a model which uses it both ways stores it once.
// Few rows are read, so one program serves every format.
fn four_fields(first_word: i32, channel: i32) -> vec4<u32> {
    let bit: vec4<i32> = (channel + LANE) * params.bits;
    let at: vec4<i32> = first_word + 16 * (bit >> vec4<u32>(5u));
    let words: vec4<u32> = vec4<u32>(table[at.x], table[at.y], table[at.z], table[at.w]);
    return (words >> vec4<u32>(bit & vec4<i32>(31))) & vec4<u32>((1u << u32(params.bits)) - 1u);
}

fn from_halves(fields: vec4<u32>) -> vec4<f32> {
    if params.bfloat != 0 {
        return bitcast<vec4<f32>>(fields << vec4<u32>(16u));
    }
    let pairs: vec2<u32> = fields.xz | (fields.yw << vec2<u32>(16u));
    return vec4<f32>(unpack2x16float(pairs.x), unpack2x16float(pairs.y)) * params.unit;
}

fn from_levels(fields: vec4<u32>, row: i32, channel: i32) -> vec4<f32> {
    let block: i32 = (row >> 4u) * params.blocks + ((4 * channel) >> params.block_shift);
    let place: i32 = 16 * block + (row & 15);
    var zero: f32 = params.zero;
    if params.zero_kind == BYTE_ZEROS {
        zero = f32((table[4 * (params.zeros_at + block) + (row & 3)] >> u32(2 * (row & 12))) & 255u);
    } else if params.zero_kind == FLOAT_ZEROS {
        zero = bitcast<f32>(table[4 * params.zeros_at + place]);
    }
    return (vec4<f32>(fields) - zero) * bitcast<f32>(table[4 * params.scales_at + place]);
}

fn run(group: i32, lane: i32) {
    let way: Run = walk(group * LANES + lane);
    if way.count <= 0 {
        return;
    }
    let extent: i32 = params.extent;
    let given: i32 = indices[way.at.z];
    let blank: bool = params.zeros_outside != 0 && (given < -extent || given >= extent);
    let row: i32 = checked(select(given, 0, blank), extent);
    let panel_words: i32 = (params.panel_size >> 3u) * params.bits;
    let fields: vec4<u32> = four_fields((row >> 4u) * panel_words + (row & 15), way.at.y);
    var values: vec4<f32> = ZERO;
    if !blank && params.bits == 16 {
        values = from_halves(fields);
    } else if !blank {
        values = from_levels(fields, row, way.at.y);
    }
    if params.integers != 0 {
        y[way.at.x] = bitcast<vec4<u32>>(vec4<i32>(values));
    } else {
        y[way.at.x] = bitcast<vec4<u32>>(values);
    }
}
