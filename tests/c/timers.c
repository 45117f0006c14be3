#include "fixtures.h"

static int read_clock(void *slot, void **result) {
    *(int64_t *)slot = now_ns();
    return 0;
}

TEST(a_timer_is_never_early_and_is_not_lost_to_a_full_queue) {
    corepool_pool *pool = new_pool(sized(1, 0));
    gate stuck = {0};
    occupy(pool, &stuck);
    int64_t start = now_ns(), ran_at = 0;
    corepool_future *overdue = NULL, *later = NULL;
    OK(corepool_schedule(pool, -HOUR, echo, NUMBER(7), NULL, &overdue));
    OK(corepool_schedule(pool, 30 * MS, read_clock, &ran_at, NULL, &later));
    EVENTUALLY(corepool_future_delay(overdue) < 0);
    gate_open(&stuck);
    EQ(result_of(overdue), 7);
    OK(outcome_of(later));
    CHECK(ran_at - start >= 30 * MS);
    corepool_free(pool);
}

TEST(cancelling_a_timer_frees_it_and_its_place_under_the_limit) {
    corepool_config config = reporting(sized(1, 4));
    config.max_timers = 1;
    corepool_pool *pool = new_pool(config);
    probe cancelled = {0}, dropped = {0};
    corepool_options options = finalizing();
    corepool_future *future = NULL;
    corepool_task_state state;
    OK(corepool_schedule(pool, HOUR, probe_call, &cancelled, &options, &future));
    OK(corepool_future_state(future, &state));
    CHECK(state == COREPOOL_TASK_STATE_SCHEDULED && stats_of(pool).scheduled == 1);
    CHECK(corepool_future_delay(future) > HOUR / 2 && corepool_future_delay(future) <= HOUR);
    EQ(corepool_schedule(pool, 1, probe_call, &dropped, &options, NULL), COREPOOL_TOO_MANY_TIMERS);

    CHECK(corepool_future_cancel(future, false));
    CHECK_ENDED(cancelled, 0, COREPOOL_CANCELLED);
    corepool_future_free(future);
    OK(corepool_schedule(pool, INT64_MAX, probe_call, &dropped, &options, NULL));
    corepool_free(pool);
    CHECK_ENDED(dropped, 0, COREPOOL_DISCARDED);
    CHECK(incidents.status == COREPOOL_DISCARDED && incidents.count == 1);
}

static int fail_each_third_run(void *it, void **result) {
    return latch_raise(&((probe *)it)->runs) % 3 == 0 ? 33 : 0;
}

TEST(a_periodic_failure_is_reported_and_stops_the_series_or_not) {
    corepool_pool *pool = new_pool(reporting(sized(2, 4)));
    probe stops = {0}, goes_on = {0};
    corepool_options options = finalizing();
    corepool_future *future = NULL;
    OK(corepool_schedule_at_fixed_rate(pool, 0, MS, fail_each_third_run, &stops, &options,
                                       &future));
    EQ(outcome_of(future), COREPOOL_TASK_FAILED);
    CHECK_ENDED(stops, 3, COREPOOL_TASK_FAILED);
    CHECK(incidents.seen.count == 1 && incidents.code == 33);
    CHECK(stats_of(pool).periodic_runs == 3 && stats_of(pool).periodic_failures == 1);

    options.on_failure = COREPOOL_ON_FAILURE_KEEP_GOING;
    OK(corepool_schedule_with_fixed_delay(pool, 0, MS, fail_each_third_run, &goes_on, &options,
                                          &future));
    latch_await(&incidents.seen, 3);
    CHECK(corepool_future_cancel(future, false));
    EQ(outcome_of(future), COREPOOL_CANCELLED);
    INVALID(corepool_schedule_at_fixed_rate(pool, 0, 0, echo, NULL, NULL, NULL), "period 0");
    INVALID(corepool_schedule_with_fixed_delay(pool, 0, -4, echo, NULL, NULL, NULL), "period -4");
    corepool_free(pool);
    CHECK(goes_on.runs.count >= 6 && goes_on.finalized.count == 1);
}

enum { PERIOD = 20 * MS };

typedef struct {
    latch armed;
    corepool_future *future;
    int64_t first_ended;
    /* The clock is read on both sides of the future's delay, so these bound each due time. */
    int64_t earliest[2], latest[2];
    int runs;
} overrun;

static int overrun_once(void *arg, void **result) {
    overrun *it = arg;
    latch_await(&it->armed, 1);
    int64_t before = now_ns(), delay = corepool_future_delay(it->future);
    it->earliest[it->runs] = before + delay;
    it->latest[it->runs] = now_ns() + delay;
    if (it->runs++ > 0) {
        return 1;
    }
    OK(corepool_sleep(PERIOD * 7 / 2));
    it->first_ended = now_ns();
    return 0;
}

static overrun observe_overrun(bool at_fixed_rate, corepool_missed_runs missed_runs) {
    corepool_pool *pool = new_pool(reporting(sized(1, 4)));
    corepool_options options = default_options();
    options.missed_runs = missed_runs;
    overrun it = {0};
    OK((at_fixed_rate ? corepool_schedule_at_fixed_rate : corepool_schedule_with_fixed_delay)(
        pool, 0, PERIOD, overrun_once, &it, &options, &it.future));
    latch_raise(&it.armed);
    EQ(outcome_of(it.future), COREPOOL_TASK_FAILED);
    EQ(stats_of(pool).missed_runs > 0, at_fixed_rate);
    corepool_free(pool);
    return it;
}

TEST(after_an_overrun_each_policy_picks_its_own_next_due_time) {
    overrun it = observe_overrun(true, COREPOOL_MISSED_RUNS_CATCH_UP);
    CHECK(it.earliest[1] <= it.latest[0] + PERIOD);

    it = observe_overrun(true, COREPOOL_MISSED_RUNS_SKIP);
    int64_t whole_periods = (it.latest[1] - it.earliest[0]) / PERIOD;
    CHECK(whole_periods >= 4 && it.earliest[1] - it.latest[0] <= whole_periods * PERIOD);

    it = observe_overrun(true, COREPOOL_MISSED_RUNS_REBASE);
    CHECK(it.latest[1] >= it.first_ended + PERIOD);
    it = observe_overrun(false, COREPOOL_MISSED_RUNS_CATCH_UP);
    CHECK(it.latest[1] >= it.first_ended + PERIOD);
}

TEST(by_default_shutdown_keeps_delayed_tasks_and_ends_periodic_ones) {
    corepool_pool *pool = new_pool(sized(1, 4));
    corepool_future *delayed = NULL, *periodic = NULL;
    OK(corepool_schedule(pool, 30 * MS, echo, NULL, NULL, &delayed));
    OK(corepool_schedule_at_fixed_rate(pool, HOUR, MS, echo, NULL, NULL, &periodic));
    OK(corepool_shutdown(pool));
    EQ(outcome_of(periodic), COREPOOL_CANCELLED);
    OK(outcome_of(delayed));
    corepool_free(pool);
}

TEST(both_after_shutdown_policies_can_be_reversed) {
    corepool_config config = sized(1, 4);
    config.run_delayed_after_shutdown = 0;
    config.continue_periodic_after_shutdown = 1;
    corepool_pool *pool = new_pool(config);
    corepool_future *delayed = NULL;
    probe periodic = {0};
    OK(corepool_schedule(pool, HOUR, echo, NULL, NULL, &delayed));
    OK(corepool_schedule_at_fixed_rate(pool, 0, MS, probe_call, &periodic, NULL, NULL));
    OK(corepool_shutdown(pool));
    EQ(outcome_of(delayed), COREPOOL_CANCELLED);
    latch_await(&periodic.runs, latch_count(&periodic.runs) + 3);
    config.continue_periodic_after_shutdown = 0;
    OK(corepool_reconfigure(pool, &config));
    OK(corepool_await_termination(pool, COREPOOL_FOREVER));
    corepool_free(pool);
}

TEST(queue_timeout_expires_a_task_while_every_worker_is_stuck) {
    corepool_pool *pool = new_pool(reporting(sized(1, 4)));
    gate stuck = {0};
    occupy(pool, &stuck);
    corepool_config changes = default_config();
    changes.queue_timeout = 5 * MS;
    OK(corepool_reconfigure(pool, &changes));

    probe expires = {0};
    corepool_options options = default_options();
    options.queue_timeout = COREPOOL_FOREVER;
    corepool_future *patient = submit(pool, echo, NULL, &options);
    options = finalizing();
    OK(corepool_execute_with(pool, probe_run, &expires, &options));
    latch_await(&expires.finalized, 1);
    CHECK_ENDED(expires, 0, COREPOOL_EXPIRED);
    EQ(outcome_of(submit(pool, echo, NULL, NULL)), COREPOOL_EXPIRED);
    EQ(stats_of(pool).expired, 2);
    open_and_free(pool, &stuck);
    OK(outcome_of(patient));
    CHECK(incidents.seen.count == 1 && incidents.status == COREPOOL_EXPIRED);
}

TEST(run_timeout_raises_the_token_and_kills_no_thread) {
    corepool_pool *pool = new_pool(sized(1, 4));
    gate stuck = {0};
    corepool_options options = default_options();
    options.run_timeout = 5 * MS;
    EQ(outcome_of(submit(pool, sleep_until_interrupted, NULL, &options)), COREPOOL_RUN_TIMEOUT);
    EQ(outcome_of(submit(pool, call_gate, &stuck, &options)), COREPOOL_RUN_TIMEOUT);
    CHECK(stats_of(pool).active == 1 && stats_of(pool).timed_out == 2);
    open_and_free(pool, &stuck);
}
