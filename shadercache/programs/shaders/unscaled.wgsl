// What stands in for the scales of weights_levels.wgsl where a format has none.
alias Panel = i32;
alias Factors = i32;

fn panel_of(at: i32) -> Panel {
    return 0;
}

fn starts_block(panel: Panel, at: i32, step: i32) -> bool {
    return false;
}

fn factors_at(panel: Panel, at: i32) -> Factors {
    return 0;
}
