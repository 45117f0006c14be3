#include "fixtures.h"

TEST(admission_is_core_then_queue_then_extra_then_refusal) {
    corepool_config config = sized(2, 1);
    config.core_workers = 1;
    corepool_pool *pool = new_pool(config);
    gate stuck = {0};
    EQ(stats_of(pool).workers, 0);
    occupy(pool, &stuck);
    OK(corepool_execute(pool, nothing, NULL));
    EQ(stats_of(pool).workers, 1);
    EQ(stats_of(pool).queued, 1);
    occupy(pool, &stuck);
    EQ(corepool_execute(pool, nothing, NULL), COREPOOL_REJECTED);
    CONTAINS(corepool_last_error(), "2 of 2 workers");

    corepool_stats stats = stats_of(pool);
    CHECK(stats.active == 2 && stats.largest == 2 && stats.queue_capacity == 1);
    CHECK(stats.accepted == 3 && stats.rejected_saturated == 1);
    open_and_free(pool, &stuck);
}

TEST(eager_growth_starts_workers_before_it_queues_and_they_retire) {
    corepool_config config = sized(3, COREPOOL_UNBOUNDED);
    config.core_workers = 1;
    config.growth = COREPOOL_GROWTH_EAGER;
    config.keep_alive = MS;
    config.allow_core_timeout = 1;
    corepool_pool *pool = new_pool(config);
    gate stuck = {0};
    for (int i = 0; i < 3; i++) {
        occupy(pool, &stuck);
    }
    gate_open(&stuck);
    EVENTUALLY(stats_of(pool).workers == 0);
    corepool_free(pool);
}

/* One worker, stuck, and a queue of one that holds `queued`. */
static corepool_pool *full_pool(corepool_config config, gate *stuck, probe *queued) {
    config.max_workers = 1;
    config.queue_capacity = 1;
    corepool_pool *pool = new_pool(config);
    corepool_options options = finalizing();
    occupy(pool, stuck);
    OK(corepool_execute_with(pool, probe_run, queued, &options));
    return pool;
}

static corepool_config rejecting(corepool_rejection policy) {
    corepool_config config = default_config();
    config.rejection = policy;
    return config;
}

TEST(a_refused_or_discarded_argument_stays_the_callers) {
    gate stuck = {0};
    probe queued = {0}, refused = {0};
    corepool_pool *pool = full_pool(rejecting(COREPOOL_REJECTION_DISCARD), &stuck, &queued);
    corepool_options options = finalizing();
    corepool_future *future = NULL;
    EQ(corepool_execute_with(pool, probe_run, &refused, &options), COREPOOL_DISCARDED);
    EQ(corepool_submit_with(pool, probe_call, &refused, &options, &future), COREPOOL_DISCARDED);
    options.rejection = COREPOOL_REJECTION_ABORT;
    options.name = "named";
    EQ(corepool_execute_with(pool, probe_run, &refused, &options), COREPOOL_REJECTED);
    OK(corepool_shutdown(pool));
    EQ(corepool_submit_with(pool, probe_call, &refused, &options, &future), COREPOOL_SHUT_DOWN);
    CHECK(stats_of(pool).discarded == 2 && stats_of(pool).rejected_shutdown == 1);
    open_and_free(pool, &stuck);
    CHECK(!future && refused.runs.count == 0 && refused.finalized.count == 0);
    CHECK_ENDED(queued, 1, COREPOOL_OK);
}

TEST(caller_runs_runs_and_finalizes_inside_the_call) {
    gate stuck = {0};
    probe queued = {0}, extra = {0};
    corepool_pool *pool = full_pool(rejecting(COREPOOL_REJECTION_CALLER_RUNS), &stuck, &queued);
    corepool_options options = finalizing();
    OK(corepool_execute_with(pool, probe_run, &extra, &options));
    CHECK_ENDED(extra, 1, COREPOOL_OK);
    CHECK(pthread_equal(extra.thread, pthread_self()));
    EQ(stats_of(pool).caller_ran, 1);
    open_and_free(pool, &stuck);
}

TEST(discard_oldest_finalizes_its_victim) {
    gate stuck = {0};
    probe queued = {0};
    corepool_pool *pool = full_pool(rejecting(COREPOOL_REJECTION_DISCARD_OLDEST), &stuck, &queued);
    OK(corepool_execute(pool, nothing, NULL));
    CHECK_ENDED(queued, 0, COREPOOL_EVICTED);
    EQ(stats_of(pool).evicted, 1);
    open_and_free(pool, &stuck);
}

static int note_room(void *room) {
    latch_raise(room);
    return 0;
}

TEST(block_waits_for_room_up_to_its_limit_unless_non_blocking) {
    gate stuck = {0};
    probe queued = {0};
    corepool_config config = rejecting(COREPOOL_REJECTION_BLOCK);
    config.block_timeout = 20 * MS;
    corepool_pool *pool = full_pool(config, &stuck, &queued);
    int64_t start = now_ns();
    EQ(corepool_execute(pool, nothing, NULL), COREPOOL_REJECTED);
    CHECK(now_ns() - start >= 20 * MS);

    corepool_options options = default_options();
    options.non_blocking = 1;
    EQ(corepool_execute_with(pool, nothing, NULL, &options), COREPOOL_WOULD_BLOCK);
    latch room = {0};
    OK(corepool_on_room(pool, &options, note_room, &room));
    EQ(latch_count(&room), 0);
    gate_open(&stuck);
    latch_await(&room, 1);

    options = default_options();
    options.rejection = COREPOOL_REJECTION_BLOCK;
    latch done = {0};
    for (int i = 0; i < 100; i++) {
        OK(corepool_execute_with(pool, raise_latch, &done, &options));
    }
    corepool_free(pool);
    EQ(done.count, 100);
}

static int verdict_in_user_data(void *last_cause, const corepool_task_info *task,
                                corepool_cause cause) {
    CHECK(task->run == probe_run && !task->call);
    *(corepool_cause *)last_cause = cause;
    return (int)(intptr_t)task->user_data;
}

TEST(a_rejection_callback_picks_the_policy_for_each_task) {
    gate stuck = {0};
    probe queued = {0}, extra = {0};
    corepool_cause cause = COREPOOL_CAUSE_NO_WORKER;
    corepool_config config = default_config();
    config.rejection_callback = verdict_in_user_data;
    config.context = &cause;
    corepool_pool *pool = full_pool(config, &stuck, &queued);
    EQ(config_of(pool).rejection, COREPOOL_REJECTION_CALLBACK);

    corepool_options options = default_options();
    options.user_data = NUMBER(COREPOOL_REJECTION_DISCARD);
    EQ(corepool_execute_with(pool, probe_run, &extra, &options), COREPOOL_DISCARDED);
    EQ(cause, COREPOOL_CAUSE_SATURATED);
    options.user_data = NUMBER(99);
    EQ(corepool_execute_with(pool, probe_run, &extra, &options), COREPOOL_CALLBACK_FAILED);
    CONTAINS(corepool_last_error(), "99");
    options.user_data = NUMBER(COREPOOL_REJECTION_CALLER_RUNS);
    OK(corepool_execute_with(pool, probe_run, &extra, &options));
    OK(corepool_shutdown(pool));
    EQ(corepool_execute_with(pool, probe_run, &extra, &options), COREPOOL_SHUT_DOWN);
    EQ(cause, COREPOOL_CAUSE_SHUTDOWN);
    EQ(extra.runs.count, 1);
    open_and_free(pool, &stuck);
}

TEST(submit_then_get_is_never_refused_by_a_hand_off_pool) {
    corepool_pool *pool = new_pool(sized(1, 0));
    for (int i = 0; i < 200; i++) {
        EQ(result_of(submit(pool, echo, NUMBER(i), NULL)), i);
    }
    corepool_free(pool);
}

TEST(prestart_fills_the_core) {
    corepool_pool *pool = new_pool(sized(3, 1));
    bool did = false;
    size_t started = 0;
    OK(corepool_prestart_core_worker(pool, &did));
    OK(corepool_prestart_all_core_workers(pool, &started));
    CHECK(did && started == 2 && stats_of(pool).workers == 3);
    OK(corepool_prestart_core_worker(pool, &did));
    CHECK(!did);
    corepool_free(pool);
}
