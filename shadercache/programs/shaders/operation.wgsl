// What an elementwise table is asked to do. Each table uses the fields that it needs.
struct Operation {
    opcode: i32,
    activation: i32,
    alpha: f32,
    beta: f32,
    kind: i32,
    spare_bits: u32,
    wide: bool,
}

// Read once, because Mesa 22 repeats a load inside a loop for every lane.
fn read_operation() -> Operation {
    return Operation(
        params.opcode,
        params.activation,
        params.alpha,
        params.beta,
        params.kind,
        params.spare_bits,
        params.wide != 0,
    );
}
