// What follows a convolution or a matrix product: bias, residual, activation.
struct Epilogue {
    has_bias: bool,
    has_residual: bool,
    activation: i32,
    alpha: f32,
    beta: f32,
}

// Read once, because Mesa 22 repeats a load inside a loop for every lane.
fn read_epilogue() -> Epilogue {
    return Epilogue(
        params.has_bias != 0,
        params.has_residual != 0,
        params.activation,
        params.alpha,
        params.beta,
    );
}

fn bias_at(epilogue: Epilogue, at: i32) -> vec4<f32> {
    if epilogue.has_bias {
        return bias[at];
    }
    return ZERO;
}

fn store(epilogue: Epilogue, at: i32, sum: vec4<f32>) {
    var value: vec4<f32> = sum;
    if epilogue.has_residual {
        value += residual[at];
    }
    y[at] = activate(value, epilogue.activation, epilogue.alpha, epilogue.beta);
}
