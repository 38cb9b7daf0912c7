// Where packed weights are. A word holds neighbouring channels of one column, the first in its
// lowest bits, and a vector holds a quad of columns. planner/encoding.py lays them out.
// No index has other bits. Saying so halves llvmpipe's bounds check.
const WORD_BITS: i32 = 0x7ffffff;

fn word_at(at: i32) -> i32 {
    return (((at >> u32(2 + WORD_SHIFT)) << 2u) | (at & 3)) & WORD_BITS;
}
