// Merges a thread group with two barriers, whatever its size. Neighbouring lanes first merge in
// registers, as far as their subgroup reaches. The Partial must be a number or a vector.
const LONGEST_REACH: i32 = 32;

// How many neighbouring lanes, this one among them, can shuffle with each other.
var<private> reach: i32;
var<workgroup> reaches: array<i32, LANES>;

// Nothing promises a subgroup's size, or which lanes it has, so each finds out. One whose lanes are
// not a whole, aligned run in their own order is not used.
fn find_reach(lane: u32, invocation: u32) -> i32 {
    let size: u32 = subgroupAdd(1u);
    let first: u32 = subgroupMin(lane);
    let aligned: bool = ((size | first) & (size - 1u)) == 0u;
    let in_order: bool = subgroupAll(aligned & (invocation < size) & (lane == first + invocation));
    return select(1, min(i32(size), LONGEST_REACH), in_order);
}

// Every lane must call this. All threads merge the same parts in one order, and get the same bits.
fn merge_thread_group(part: Partial, lane: i32, size: i32, spacing: i32) -> Partial {
    if size == 1 {
        return part;
    }
    let span: i32 = size * spacing;
    var merged: Partial = part;
    for (var gap: i32 = spacing; gap < min(span, LONGEST_REACH); gap *= 2) {
        merged = select(merged, merge(merged, subgroupShuffleXor(merged, u32(gap))), gap < reach);
    }
    partials[lane] = merged;
    reaches[lane] = max(reach, spacing);
    workgroupBarrier();
    let first: i32 = lane & ~(span - spacing);
    merged = partials[first];
    for (var at: i32 = first + reaches[first]; at < first + span; at += reaches[at]) {
        merged = merge(merged, partials[at]);
    }
    workgroupBarrier();
    return merged;
}
