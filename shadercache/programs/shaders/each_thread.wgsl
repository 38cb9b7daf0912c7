// Calls a user's `run` once for each thread that was asked for.
fn sc_work(sc_group: i32, sc_lane: i32) {
    sc_clear(sc_lane);
    let sc_thread: i32 = sc_group * LANES + sc_lane;
    if sc_thread < params.threads {
        run(sc_Index(sc_thread));
    }
}
