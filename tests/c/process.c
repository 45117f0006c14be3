#include "fixtures.h"

#include <signal.h>

static int is_blocked(void *signal, void **result) {
    sigset_t mask;
    OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
    return echo(NUMBER(sigismember(&mask, (int)(intptr_t)signal)), result);
}

TEST(workers_block_asynchronous_signals_unless_told_not_to) {
    for (int block = 0; block <= 1; block++) {
        corepool_config config = sized(1, 4);
        config.block_signals = block ? COREPOOL_UNSET : 0;
        corepool_pool *pool = new_pool(config);
        EQ(result_of(submit(pool, is_blocked, NUMBER(SIGTERM), NULL)), block);
        EQ(result_of(submit(pool, is_blocked, NUMBER(SIGSEGV), NULL)), 0);
        void *here = NULL;
        is_blocked(NUMBER(SIGTERM), &here);
        CHECK(!here);
        corepool_free(pool);
    }
}

static void free_pool(void *pool) { corepool_free(pool); }

TEST(a_task_may_free_its_own_pool) {
    static latch gone;
    corepool_config config = sized(1, 4);
    config.context = &gone;
    config.destroy_context = raise_latch;
    for (int round = 1; round <= 20; round++) {
        corepool_pool *pool = new_pool(config);
        OK(corepool_prestart_all_core_workers(pool, NULL));
        OK(corepool_execute(pool, free_pool, pool));
        latch_await(&gone, 2 * round - 1);
        pool = new_pool(config);
        OK(corepool_execute(pool, free_pool, pool));
        latch_await(&gone, 2 * round);
    }
}

TEST(a_task_that_its_submitter_runs_may_free_the_pool) {
    static gate stuck;
    static latch gone;
    corepool_config config = sized(1, 0);
    config.rejection = COREPOOL_REJECTION_CALLER_RUNS;
    config.context = &gone;
    config.destroy_context = raise_latch;
    corepool_pool *pool = new_pool(config);
    occupy(pool, &stuck);
    OK(corepool_execute(pool, free_pool, pool));
    gate_open(&stuck);
    latch_await(&gone, 1);
}

static void *submit_many(void *pool) {
    for (int i = 0; i < 250; i++) {
        EQ(result_of(submit(pool, echo, NUMBER(i), NULL)), i);
        OK(corepool_execute(pool, nothing, NULL));
    }
    return NULL;
}

TEST(many_threads_share_one_handle) {
    corepool_pool *pool = new_pool(sized(3, COREPOOL_UNBOUNDED));
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) {
        OK(pthread_create(&threads[i], NULL, submit_many, pool));
    }
    for (int i = 0; i < 4; i++) {
        OK(pthread_join(threads[i], NULL));
    }
    OK(corepool_wait_idle(pool, COREPOOL_FOREVER));
    EQ(stats_of(pool).succeeded, 2000);
    corepool_free(pool);
}
