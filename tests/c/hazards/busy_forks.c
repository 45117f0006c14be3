/* Forks that catch the pool at work. */
#include "fixtures.h"

static void start_afresh(void *inherited) {
    EQ(corepool_execute(inherited, nothing, NULL), COREPOOL_FORKED);
    EQ(corepool_wait_idle(inherited, COREPOOL_FOREVER), COREPOOL_FORKED);
    corepool_free(inherited);
    corepool_pool *fresh = new_pool(sized(1, 4));
    EQ(result_of(submit(fresh, echo, NUMBER(3), NULL)), 3);
    corepool_free(fresh);
}

static gate before_fork;
static latch forked;

static void fork_here(void *pool) {
    gate_pass(&before_fork);
    EQ(status_of_child(start_afresh, pool), 0);
    latch_raise(&forked);
}

TEST(a_task_may_fork) {
    corepool_pool *pool = new_pool(sized(1, 4));
    OK(corepool_execute(pool, fork_here, pool));
    corepool_future *next = submit(pool, echo, NUMBER(2), NULL);
    gate_open(&before_fork);
    latch_await(&forked, 1);
    EQ(result_of(next), 2);
    corepool_free(pool);
}

/* AddressSanitizer's own allocator can be left locked in the child of a busy process. */
#ifndef __SANITIZE_ADDRESS__
static latch rounds, enough;

static void *churn(void *pool) {
    corepool_options keyed = default_options();
    keyed.key = "k";
    keyed.key_size = 1;
    keyed.run_timeout = HOUR;
    while (!latch_count(&enough)) {
        OK(corepool_execute_with(pool, nothing, NULL, &keyed));
        EQ(result_of(submit(pool, echo, NUMBER(1), NULL)), 1);
        latch_raise(&rounds);
    }
    return NULL;
}

TEST(a_child_that_is_forked_under_load_needs_no_inherited_lock) {
    corepool_config config = sized(2, 8);
    config.rejection = COREPOOL_REJECTION_BLOCK;
    corepool_pool *pool = new_pool(config);
    pthread_t churner;
    OK(pthread_create(&churner, NULL, churn, pool));
    for (int i = 0; i < 10; i++) {
        latch_await(&rounds, latch_count(&rounds) + 5);
        EQ(status_of_child(start_afresh, pool), 0);
    }
    latch_raise(&enough);
    OK(pthread_join(churner, NULL));
    OK(corepool_wait_idle(pool, COREPOOL_FOREVER));
    EQ(stats_of(pool).succeeded, 2 * latch_count(&rounds));
    corepool_free(pool);
}
#endif
