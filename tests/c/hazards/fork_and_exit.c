/* These abandon memory by design, so they run apart from the tests that are checked for leaks. */
#include "fixtures.h"

typedef struct {
    corepool_pool *pool;
    corepool_future *finished, *pending;
    corepool_completions *queue;
} inheritance;

static void use_inheritance(void *arg) {
    inheritance *it = arg;
    corepool_task task = {echo, NULL};
    corepool_future *future = NULL;
    EQ(corepool_execute(it->pool, nothing, NULL), COREPOOL_FORKED);
    CONTAINS(corepool_last_error(), "fork");
    EQ(corepool_schedule(it->pool, 0, echo, NULL, NULL, NULL), COREPOOL_FORKED);
    EQ(corepool_invoke_all(it->pool, &task, 1, NULL, COREPOOL_FOREVER, NULL), COREPOOL_FORKED);
    EQ(corepool_shutdown(it->pool), COREPOOL_FORKED);
    EQ(corepool_await_termination(it->pool, COREPOOL_FOREVER), COREPOOL_FORKED);
    EQ(corepool_completions_add(it->queue, it->pending), COREPOOL_FORKED);
    EQ(corepool_completions_take(it->queue, COREPOOL_FOREVER, &future), COREPOOL_FORKED);
    EQ(outcome_of(it->pending), COREPOOL_FORKED);
    EQ(result_of(it->finished), 1);
    corepool_completions_free(it->queue);
    corepool_free(it->pool);

    corepool_pool *fresh = new_pool(sized(2, 4));
    EQ(result_of(submit(fresh, echo, NUMBER(3), NULL)), 3);
    corepool_free(fresh);
}

TEST(a_forked_child_gets_errors_from_the_old_pool_and_can_make_a_new_one) {
    gate stuck = {0};
    inheritance it = {.pool = new_pool(sized(1, 4))};
    it.finished = submit(it.pool, echo, NUMBER(1), NULL);
    occupy(it.pool, &stuck);
    it.pending = submit(it.pool, echo, NUMBER(2), NULL);
    OK(corepool_completions_new(it.pool, &it.queue));
    EQ(status_of_child(use_inheritance, &it), 0);

    open_and_free(it.pool, &stuck);
    EQ(result_of(it.finished) + result_of(it.pending), 3);
    corepool_completions_free(it.queue);
}

static corepool_pool *global_pool;

static void free_global_pool(void) { corepool_free(global_pool); }

static void exit_with(void *status) { exit((int)(intptr_t)status); }

static void exit_from_a_task(void *frees_at_exit) {
    static gate stuck;
    global_pool = new_pool(sized(2, 4));
    CHECK(!frees_at_exit || atexit(free_global_pool) == 0);
    occupy(global_pool, &stuck);
    OK(corepool_execute(global_pool, exit_with, NUMBER(7)));
    gate_pass(&stuck);
}

TEST(a_task_may_call_exit) {
    EQ(status_of_child(exit_from_a_task, NUMBER(false)), 7);
    EQ(status_of_child(exit_from_a_task, NUMBER(true)), 7);
}

TEST(a_pool_that_is_never_freed_does_not_hold_up_exit) {
    static gate stuck;
    global_pool = new_pool(sized(1, 4));
    occupy(global_pool, &stuck);
    EQ(stats_of(global_pool).active, 1);
}
