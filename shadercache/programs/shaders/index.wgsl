// An index counts from the end if it is negative. One that is out of range is a fault, and is
// replaced by one that is safe to use.
fn checked(given: i32, extent: i32) -> i32 {
    let index: i32 = select(given, given + extent, given < 0);
    let safe: i32 = clamp(index, 0, extent - 1);
    if safe != index {
        fault(params.fault);
    }
    return safe;
}
