// Tells the host that this launch met a value with no right answer. The earliest launch wins.
fn fault() {
    if faults[0] == 0 {
        faults[0] = params.fault;
    }
}
