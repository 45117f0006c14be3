#include "fixtures.h"

static corepool_state state_of(corepool_pool *pool) {
    corepool_state state;
    OK(corepool_get_state(pool, &state));
    return state;
}

TEST(shutdown_lets_accepted_tasks_finish) {
    corepool_pool *pool = new_pool(sized(1, 4));
    gate stuck = {0};
    latch ran = {0};
    occupy(pool, &stuck);
    OK(corepool_execute(pool, raise_latch, &ran));
    CHECK(state_of(pool) == COREPOOL_STATE_RUNNING && !corepool_is_shutdown(pool));
    EQ(corepool_wait_idle(pool, MS), COREPOOL_TIMEOUT);

    OK(corepool_shutdown(pool));
    CHECK(state_of(pool) == COREPOOL_STATE_SHUTDOWN && corepool_is_shutdown(pool));
    CHECK(corepool_is_terminating(pool) && !corepool_is_terminated(pool));
    EQ(corepool_await_termination(pool, 0), COREPOOL_TIMEOUT);
    gate_open(&stuck);
    OK(corepool_await_termination(pool, COREPOOL_FOREVER));
    CHECK(corepool_is_terminated(pool) && !corepool_is_terminating(pool) && ran.count == 1);
    CHECK(stats_of(pool).state == COREPOOL_STATE_TERMINATED && stats_of(pool).succeeded == 2);
    corepool_free(pool);
}

TEST(shutdown_now_hands_back_entries_to_take_run_or_leave) {
    corepool_pool *pool = new_pool(reporting(sized(1, 8)));
    gate stuck = {0};
    probe taken = {0}, run = {0}, delayed = {0}, periodic = {0};
    corepool_options options = finalizing();
    occupy(pool, &stuck);
    OK(corepool_schedule(pool, HOUR, probe_call, &delayed, &options, NULL));
    OK(corepool_schedule_at_fixed_rate(pool, 2 * HOUR, 1, probe_call, &periodic, &options, NULL));
    OK(corepool_execute_with(pool, probe_run, &taken, &options));
    options.name = "second";
    options.user_data = &options;
    corepool_future *future = submit(pool, probe_call, &run, &options);
    OK(corepool_execute_inline(pool, echo, (corepool_inline_arg){{NULL, &stuck}}, NULL));

    corepool_unstarted *list = NULL;
    OK(corepool_shutdown_now(pool, &list));
    CHECK(state_of(pool) == COREPOOL_STATE_STOP && stats_of(pool).handed_back == 5);
    EQ(outcome_of(future), COREPOOL_HANDED_BACK);
    open_and_free(pool, &stuck);

    EQ(corepool_unstarted_count(list), 5);
    const corepool_task_info *entry = corepool_unstarted_get(list, 0);
    CHECK(entry->run == probe_run && !entry->call && entry->arg == &taken && !entry->name);
    CHECK(entry->finalizer == probe_finalize && entry->kind == COREPOOL_KIND_IMMEDIATE);
    entry = corepool_unstarted_get(list, 1);
    CHECK(entry->call == probe_call && entry->user_data == &options);
    CONTAINS(entry->name, "second");
    CHECK(((corepool_inline_arg *)corepool_unstarted_get(list, 2)->arg)->words[1] == &stuck);
    EQ(corepool_unstarted_get(list, 3)->kind, COREPOOL_KIND_DELAYED);
    EQ(corepool_unstarted_get(list, 4)->kind, COREPOOL_KIND_PERIODIC);
    CHECK(!corepool_unstarted_get(list, 5));

    OK(corepool_unstarted_take(list, 0));
    EQ(corepool_unstarted_run(list, 0), COREPOOL_TAKEN);
    OK(corepool_unstarted_run(list, 1));
    EQ(delayed.finalized.count, 0);
    corepool_unstarted_free(list);
    CHECK(taken.finalized.count == 0 && incidents.seen.count == 0);
    CHECK_ENDED(run, 1, COREPOOL_OK);
    CHECK_ENDED(delayed, 0, COREPOOL_HANDED_BACK);
    CHECK_ENDED(periodic, 0, COREPOOL_HANDED_BACK);
}

TEST(a_list_that_is_thrown_away_is_finalized_and_reported) {
    corepool_pool *pool = new_pool(reporting(sized(1, 4)));
    latch started = {0};
    probe task = {0};
    corepool_options options = finalizing();
    OK(corepool_execute_call(pool, sleep_until_interrupted, &started, NULL));
    latch_await(&started, 1);
    OK(corepool_execute_with(pool, probe_run, &task, &options));
    OK(corepool_shutdown_now(pool, NULL));
    CHECK_ENDED(task, 0, COREPOOL_HANDED_BACK);
    CHECK(incidents.status == COREPOOL_HANDED_BACK && incidents.count == 1);
    corepool_free(pool);
}

TEST(close_gives_an_empty_list_when_all_is_done) {
    corepool_pool *pool = new_pool(sized(1, 4));
    latch ran = {0};
    corepool_unstarted *list = NULL;
    OK(corepool_execute(pool, raise_latch, &ran));
    OK(corepool_close(pool, COREPOOL_FOREVER, &list));
    CHECK(ran.count == 1 && list && corepool_unstarted_count(list) == 0);
    corepool_unstarted_free(list);
    corepool_free(pool);
}

TEST(close_returns_by_its_deadline_and_free_then_does_not_wait) {
    static gate stuck;
    static latch gone;
    corepool_config config = sized(1, 4);
    config.context = &gone;
    config.destroy_context = raise_latch;
    corepool_pool *pool = new_pool(config);
    occupy(pool, &stuck);
    OK(corepool_execute(pool, nothing, &stuck));
    corepool_unstarted *list = NULL;
    EQ(corepool_close(pool, MS, &list), COREPOOL_TIMEOUT);
    CHECK(corepool_unstarted_get(list, 0)->arg == &stuck);
    corepool_unstarted_free(list);
    corepool_free(pool);
    gate_open(&stuck);
    latch_await(&gone, 1);
}

static void call_back_in(void *pool) {
    EQ(corepool_wait_idle(pool, COREPOOL_FOREVER), COREPOOL_WOULD_DEADLOCK);
    EQ(corepool_await_termination(pool, COREPOOL_FOREVER), COREPOOL_WOULD_DEADLOCK);
    EVENTUALLY(corepool_is_shutdown(pool));
    EQ(corepool_execute(pool, nothing, NULL), COREPOOL_SHUT_DOWN);
}

TEST(a_task_may_use_the_pool_while_free_waits_for_it) {
    corepool_pool *pool = new_pool(sized(1, 4));
    OK(corepool_execute(pool, call_back_in, pool));
    corepool_free(pool);
}

TEST(pause_holds_tasks_until_resume_or_shutdown) {
    corepool_pool *pool = new_pool(sized(1, 4));
    OK(corepool_pause(pool));
    corepool_future *future = submit(pool, echo, NULL, NULL);
    EQ(corepool_future_get(future, 20 * MS, NULL), COREPOOL_TIMEOUT);
    EQ(stats_of(pool).paused, 1);
    OK(corepool_resume(pool));
    OK(outcome_of(future));

    OK(corepool_pause(pool));
    future = submit(pool, echo, NULL, NULL);
    OK(corepool_shutdown(pool));
    OK(outcome_of(future));
    corepool_free(pool);
}

static void check_running(void *seen, const corepool_running_task *task) {
    CONTAINS(task->name, "slow query");
    CONTAINS(task->worker, "db-thread-1");
    CHECK(task->age >= 0 && task->thread != 0);
    latch_raise(seen);
}

TEST(running_tasks_and_histograms_show_a_slow_task) {
    corepool_config config = sized(1, 4);
    config.name = "db";
    corepool_pool *pool = new_pool(config);
    gate stuck = {0};
    latch seen = {0};
    corepool_options options = default_options();
    options.name = "slow query";
    OK(corepool_execute_with(pool, gate_pass, &stuck, &options));
    latch_await(&stuck.arrived, 1);
    OK(corepool_running_tasks(pool, check_running, &seen));
    EQ(seen.count, 1);

    OK(corepool_sleep(60 * MS));
    gate_open(&stuck);
    OK(corepool_close(pool, COREPOOL_FOREVER, NULL));
    corepool_stats stats = stats_of(pool);
    CHECK(stats.queue_wait.count == 1 && stats.run_time.count == 1);
    CHECK(stats.run_time.max >= 50 * MS && stats.run_time.sum == stats.run_time.max);
    CHECK(corepool_quantile(&stats.run_time, 0.5) >= 25 * MS);
    CHECK(corepool_bucket_bound(0) == 1000);
    EQ(corepool_bucket_bound(COREPOOL_BUCKETS - 1), COREPOOL_FOREVER);
    corepool_free(pool);
}
