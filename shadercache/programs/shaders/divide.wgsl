// For a >= 0 and b > 0, which spares a driver its checks of the signs.
fn divide(a: i32, b: i32) -> i32 {
    return i32(u32(a) / u32(b));
}

// The same for a power of two, which is only a shift.
fn divide_by_power(a: i32, b: i32) -> i32 {
    return a >> firstTrailingBit(u32(b));
}
