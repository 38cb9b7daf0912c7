// Calls a user's `run` for every lane of every workgroup, so that all of them reach its barriers.
fn sc_work(sc_group: i32, sc_lane: i32) {
    sc_clear(sc_lane);
    run(sc_Index(sc_group), sc_Index(sc_lane));
}
