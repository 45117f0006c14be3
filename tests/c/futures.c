#include "fixtures.h"

static corepool_task_state state_of(corepool_future *future) {
    corepool_task_state state;
    OK(corepool_future_state(future, &state));
    return state;
}

TEST(a_future_shows_each_state_and_outlives_its_pool) {
    corepool_pool *pool = new_pool(sized(1, 4));
    gate stuck = {0};
    corepool_options options = default_options();
    options.name = "pricing";
    options.user_data = &stuck;
    corepool_future *running = submit(pool, call_gate, &stuck, NULL);
    corepool_future *queued = submit(pool, echo, NUMBER(42), &options);
    latch_await(&stuck.arrived, 1);
    EQ(state_of(running), COREPOOL_TASK_STATE_RUNNING);
    EQ(state_of(queued), COREPOOL_TASK_STATE_QUEUED);
    EQ(corepool_future_get(queued, 0, NULL), COREPOOL_TIMEOUT);
    EQ(corepool_future_get(queued, MS, NULL), COREPOOL_TIMEOUT);
    INVALID(corepool_future_get(queued, -1, NULL), "timeout_ns -1");
    CHECK(!corepool_future_is_done(queued) && !corepool_future_cancel(running, false));
    corepool_future_free(running);
    open_and_free(pool, &stuck);

    char name[5];
    EQ(corepool_future_name(queued, name, sizeof name), 7);
    EQ(strcmp(name, "pric"), 0);
    CHECK(corepool_future_user_data(queued) == &stuck && corepool_future_is_done(queued));
    EQ(state_of(queued), COREPOOL_TASK_STATE_DONE);
    EQ(result_of(corepool_future_retain(queued)), 42);
    EQ(result_of(queued), 42);
}

TEST(get_borrows_the_result_and_take_transfers_it) {
    corepool_pool *pool = new_pool(sized(1, 4));
    corepool_options options = default_options();
    options.destroy_result = raise_latch;
    latch borrowed = {0}, taken = {0}, unread = {0};
    void *result = NULL;

    corepool_future *future = submit(pool, echo, &borrowed, &options);
    OK(corepool_future_get(future, COREPOOL_FOREVER, &result));
    OK(corepool_future_take(future, 0, NULL));
    CHECK(result == &borrowed && borrowed.count == 0);
    corepool_future_free(future);
    EQ(borrowed.count, 1);

    future = submit(pool, echo, &taken, &options);
    OK(corepool_future_take(future, COREPOOL_FOREVER, &result));
    CHECK(result == &taken);
    EQ(corepool_future_take(future, 0, &result), COREPOOL_TAKEN);
    EQ(outcome_of(future), COREPOOL_TAKEN);

    corepool_future_free(submit(pool, echo, &unread, &options));
    OK(corepool_execute_call(pool, echo, &unread, &options));
    OK(outcome_of(submit(pool, echo, NULL, &options)));
    corepool_free(pool);
    CHECK(taken.count == 0 && unread.count == 2);
}

static int fail_in_detail(void *destroyed, void **result) {
    *result = destroyed;
    return corepool_fail_with(5, "no such order", destroyed, raise_latch);
}

TEST(a_failure_has_a_code_a_message_and_a_detail) {
    corepool_pool *pool = new_pool(reporting(sized(1, 4)));
    corepool_future *future = submit(pool, fail_with_arg, NUMBER(-7), NULL);
    EQ(corepool_future_get(future, COREPOOL_FOREVER, NULL), COREPOOL_TASK_FAILED);
    EQ(corepool_future_error_code(future), -7);
    corepool_future_free(future);

    latch destroyed = {0};
    corepool_options options = default_options();
    options.destroy_result = raise_latch;
    future = submit(pool, fail_in_detail, &destroyed, &options);
    EQ(corepool_future_get(future, COREPOOL_FOREVER, NULL), COREPOOL_TASK_FAILED);
    CONTAINS(corepool_last_error(), "no such order");
    const corepool_failure *failure = corepool_future_failure(future);
    CHECK(failure->code == 5 && failure->detail == &destroyed && destroyed.count == 1);
    CONTAINS(failure->message, "no such order");
    corepool_future_free(future);
    corepool_free(pool);
    CHECK(destroyed.count == 2 && incidents.seen.count == 0);
}

TEST(a_failure_that_nobody_reads_is_reported) {
    corepool_pool *pool = new_pool(reporting(sized(1, 4)));
    OK(corepool_execute_call(pool, fail_with_arg, NUMBER(3), NULL));
    latch_await(&incidents.seen, 1);
    CHECK(incidents.status == COREPOOL_TASK_FAILED && incidents.code == 3);

    corepool_options options = default_options();
    options.name = "invoice";
    corepool_future *future = submit(pool, fail_with_arg, NUMBER(4), &options);
    corepool_status outcome = COREPOOL_OK;
    OK(corepool_future_wait(future, COREPOOL_FOREVER, &outcome));
    CHECK(outcome == COREPOOL_TASK_FAILED && stats_of(pool).failed == 2);
    corepool_free(pool);
    EQ(incidents.seen.count, 1);
    corepool_future_free(future);
    CHECK(incidents.seen.count == 2 && incidents.code == 4);
    CONTAINS(incidents.message, "invoice");
}

TEST(cancelling_a_queued_task_frees_its_slot_and_argument_at_once) {
    corepool_pool *pool = new_pool(sized(1, 1));
    gate stuck = {0};
    probe task = {0};
    corepool_options options = finalizing();
    occupy(pool, &stuck);
    corepool_future *future = submit(pool, probe_call, &task, &options);
    CHECK(corepool_future_cancel(future, false) && !corepool_future_cancel(future, true));
    CHECK(corepool_future_is_cancelled(future) && !corepool_future_failure(future));
    CHECK_ENDED(task, 0, COREPOOL_CANCELLED);
    EQ(outcome_of(future), COREPOOL_CANCELLED);

    OK(corepool_execute(pool, nothing, NULL));
    size_t cancelled = 0;
    OK(corepool_cancel_waiting(pool, &cancelled));
    CHECK(cancelled == 1 && stats_of(pool).cancelled == 2);
    open_and_free(pool, &stuck);
}

static int is_interrupted(void *arg, void **result) { return corepool_interrupted(); }

TEST(an_interrupt_wakes_the_sleep_and_spares_the_next_task) {
    corepool_pool *pool = new_pool(sized(1, 4));
    latch started = {0};
    corepool_future *future = submit(pool, sleep_until_interrupted, &started, NULL);
    latch_await(&started, 1);
    CHECK(corepool_future_cancel(future, true) && !corepool_interrupted());
    EQ(outcome_of(future), COREPOOL_CANCELLED);
    OK(outcome_of(submit(pool, is_interrupted, NULL, NULL)));
    corepool_free(pool);
}

static int note_cancellation(void *seen, corepool_future *future, corepool_status outcome) {
    CHECK(outcome == COREPOOL_CANCELLED && corepool_future_is_cancelled(future));
    latch_raise(seen);
    return 0;
}

static void open_gate(void *it, corepool_status outcome) { gate_open(it); }

TEST(an_interrupted_task_is_done_before_it_has_left) {
    corepool_pool *pool = new_pool(sized(1, 4));
    gate stuck = {0};
    latch done = {0}, left = {0};
    corepool_options options = default_options();
    options.finalizer = open_gate;
    corepool_future *future = submit(pool, call_gate, &stuck, &options);
    OK(corepool_future_on_done(future, note_cancellation, &done));
    OK(corepool_future_on_left(future, note_cancellation, &left));
    latch_await(&stuck.arrived, 1);
    CHECK(corepool_future_cancel(future, true));
    CHECK(latch_count(&done) == 1 && latch_count(&left) == 0 && latch_count(&stuck.opened) == 0);
    EQ(corepool_future_wait_left(future, MS, NULL), COREPOOL_TIMEOUT);

    gate_open(&stuck);
    OK(corepool_future_wait_left(future, COREPOOL_FOREVER, NULL));
    EQ(latch_count(&stuck.opened), 2);
    OK(corepool_future_on_done(future, note_cancellation, &done));
    EQ(latch_count(&done), 2);
    corepool_future_free(future);
    corepool_free(pool);
    EQ(left.count, 1);
}

static int add_words(void *copy, void **result) {
    void **words = ((corepool_inline_arg *)copy)->words;
    *result = NUMBER(latch_raise(words[0]) + (intptr_t)words[1]);
    return 0;
}

TEST(the_pools_finalizer_covers_every_argument_but_an_inline_one) {
    corepool_config config = sized(1, 8);
    config.finalizer = probe_finalize;
    corepool_pool *pool = new_pool(config);
    probe executed = {0}, submitted = {0}, scheduled = {0};
    gate overridden = {0};
    corepool_options options = default_options();
    OK(corepool_execute(pool, probe_run, &executed));
    OK(outcome_of(submit(pool, probe_call, &submitted, NULL)));
    OK(corepool_schedule(pool, 0, probe_call, &scheduled, &options, NULL));

    latch runs = {0};
    corepool_inline_arg arg = {{&runs, NUMBER(40)}};
    corepool_future *future = NULL;
    OK(corepool_execute_inline(pool, add_words, arg, NULL));
    OK(corepool_submit_inline(pool, add_words, arg, NULL, &future));
    EQ(result_of(future), 42);
    OK(corepool_submit_inline(pool, add_words, arg, &options, &future));
    EQ(result_of(future), 43);

    options.finalizer = open_gate;
    OK(corepool_execute_with(pool, nothing, &overridden, &options));
    corepool_free(pool);
    CHECK_ENDED(executed, 1, COREPOOL_OK);
    CHECK_ENDED(submitted, 1, COREPOOL_OK);
    CHECK_ENDED(scheduled, 1, COREPOOL_OK);
    EQ(overridden.opened.count, 1);
}
