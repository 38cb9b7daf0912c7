// Tells the host that this launch met a value with no right answer. The earliest launch wins.
fn fault(code: i32) {
    if faults[0] == 0 {
        faults[0] = code;
    }
}
