/* Lost wake-ups, wrong idle counts and a hostile operating system. */
#include "adversity.h"
#include "fixtures.h"

enum { CREW = 8 };

static corepool_config lean(int64_t workers, int64_t queue_capacity) {
    corepool_config config = sized(workers, queue_capacity);
    config.stack_size = SMALL_STACK;
    return config;
}

static corepool_config elastic(int64_t workers, int64_t keep_alive) {
    corepool_config config = lean(workers, COREPOOL_UNBOUNDED);
    config.core_workers = 0;
    config.growth = COREPOOL_GROWTH_EAGER;
    config.keep_alive = keep_alive;
    return config;
}

static int meet(void *arrivals, void **result) {
    latch_raise(arrivals);
    latch_await(arrivals, CREW);
    return 0;
}

/* Returns only if the pool runs all of the tasks at once. */
static void hold_meeting(corepool_pool *pool, corepool_call_fn attend) {
    latch arrivals = {0};
    for (int i = 0; i < CREW; i++) {
        OK(corepool_execute_call(pool, attend, &arrivals, NULL));
    }
    OK(corepool_wait_idle(pool, COREPOOL_FOREVER));
    EQ(latch_count(&arrivals), CREW);
}

TEST(tasks_that_wait_for_each_other_get_a_thread_each) {
    for (int round = 0; round < 20; round++) {
        corepool_pool *pool = new_pool(elastic(CREW, HOUR));
        /* The one idle worker must not be promised to two tasks. */
        OK(outcome_of(submit(pool, echo, NULL, NULL)));
        hold_meeting(pool, meet);
        EQ(stats_of(pool).largest, CREW);
        corepool_free(pool);
    }
}

TEST(a_burst_wakes_every_sleeping_worker) {
    corepool_pool *pool = new_pool(lean(CREW, CREW));
    OK(corepool_prestart_all_core_workers(pool, NULL));
    for (int round = 0; round < 40; round++) {
        nap(round % 4 * MS); /* From workers that still spin to ones that are fast asleep. */
        hold_meeting(pool, meet);
    }
    corepool_free(pool);
}

static int count_stop(void *stopped) {
    latch_raise(stopped);
    return 0;
}

TEST(many_idle_workers_shut_down) {
    latch stopped = {0};
    corepool_config config = lean(200, 1);
    config.context = &stopped;
    config.on_worker_stop = count_stop;
    corepool_pool *pool = new_pool(config);
    OK(corepool_prestart_all_core_workers(pool, NULL));
    corepool_free(pool);
    EQ(latch_count(&stopped), 200);
}

TEST(thousands_of_pools_are_made_and_freed) {
    latch runs = {0};
    for (int cycle = 1; cycle <= 2000; cycle++) {
        corepool_pool *pool = new_pool(lean(1, 1));
        OK(corepool_execute(pool, raise_latch, &runs));
        if (cycle % 2) {
            latch_await(&runs, cycle);
        }
        corepool_free(pool);
        EQ(latch_count(&runs), cycle);
    }
}

TEST(a_submit_that_races_a_retiring_worker_is_served) {
    corepool_pool *pool = new_pool(elastic(1, MS / 10));
    for (int i = 0; i < 500; i++) {
        EQ(result_of(submit(pool, echo, NUMBER(i), NULL)), i);
        nap(i % 25 * MS / 100);
    }
    EVENTUALLY(stats_of(pool).workers == 0);
    corepool_free(pool);
}

static pthread_key_t farewell;
static latch departed;

static void depart_slowly(void *unused) {
    nap(20 * MS);
    latch_raise(&departed);
}

static int meet_and_linger(void *arrivals, void **result) {
    OK(pthread_setspecific(farewell, &departed));
    return meet(arrivals, result);
}

TEST(free_joins_the_threads_that_have_retired) {
    OK(pthread_key_create(&farewell, depart_slowly));
    corepool_pool *pool = new_pool(elastic(CREW, 0));
    hold_meeting(pool, meet_and_linger);
    EVENTUALLY(stats_of(pool).workers == 0);
    corepool_free(pool);
    EQ(latch_count(&departed), CREW);
}

TEST(when_the_os_refuses_a_thread_a_task_waits_for_a_worker_or_is_refused) {
    gate stuck = {0};
    probe queued = {0}, refused = {0};
    corepool_options options = finalizing();
    corepool_config config = sized(4, 4);
    config.stack_size = HUGE_STACK;
    corepool_pool *pool = new_pool(config), *starved = new_pool(config);
    occupy(pool, &stuck);

    leave_no_room_for_a_huge_stack();
    OK(corepool_execute_with(pool, probe_run, &queued, &options));
    EQ(corepool_execute_with(starved, probe_run, &refused, &options), COREPOOL_NO_WORKER);
    CHECK(stats_of(pool).workers == 1 && stats_of(starved).workers == 0);
    limit_address_space(RLIM_INFINITY);

    open_and_free(pool, &stuck);
    CHECK_ENDED(queued, 1, COREPOOL_OK);
    EQ(result_of(submit(starved, echo, NUMBER(7), NULL)), 7);
    corepool_free(starved);
    EQ(latch_count(&refused.runs) + latch_count(&refused.finalized), 0);
}

static int sleep_in_full(void *unused, void **result) {
    int64_t start = now_ns();
    OK(corepool_sleep(5 * MS));
    CHECK(now_ns() - start >= 5 * MS);
    return 0;
}

TEST(a_signal_storm_cuts_no_wait_short_and_loses_no_task) {
    corepool_config config = lean(1, 1);
    config.block_signals = 0;
    config.rejection = COREPOOL_REJECTION_BLOCK;
    corepool_pool *pool = new_pool(config);
    probe worker = {0};
    OK(outcome_of(submit(pool, probe_call, &worker, NULL)));
    storm weather = {0};
    storm_start(&weather, worker.thread);

    uint64_t tasks = 1;
    for (; tasks < 20 || latch_count(&weather.sent) < 300; tasks += 4) {
        int64_t start = now_ns();
        EQ(corepool_await_termination(pool, 5 * MS), COREPOOL_TIMEOUT);
        CHECK(now_ns() - start >= 5 * MS);
        corepool_future *timer = NULL;
        OK(corepool_schedule(pool, 5 * MS, echo, NULL, NULL, &timer));
        OK(outcome_of(timer));
        CHECK(now_ns() - start >= 10 * MS);
        for (int i = 0; i < 3; i++) {
            OK(corepool_execute_call(pool, sleep_in_full, NULL, NULL));
        }
        OK(corepool_wait_idle(pool, COREPOOL_FOREVER));
    }
    storm_stop(&weather);
    EQ(stats_of(pool).succeeded, tasks);
    corepool_free(pool);
}
