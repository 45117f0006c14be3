#include "fixtures.h"

#include <poll.h>

TEST(a_batch_says_exactly_which_tasks_were_accepted) {
    corepool_pool *pool = new_pool(sized(1, 3));
    gate stuck = {0};
    probe a = {0}, b = {0}, c = {0}, refused = {0};
    corepool_options options = finalizing();
    corepool_task tasks[] = {
        {probe_call, &a}, {probe_call, &b}, {NULL, &c}, {probe_call, &refused}};
    corepool_future *futures[2];
    size_t accepted = 9;
    occupy(pool, &stuck);
    INVALID(corepool_execute_all(pool, tasks, 4, &options, &accepted), "NULL in task 2");
    EQ(accepted, 0);

    tasks[2].call = probe_call;
    OK(corepool_execute_all(pool, tasks, 2, &options, &accepted));
    EQ(accepted, 2);
    EQ(corepool_submit_all(pool, tasks + 2, 2, &options, futures, &accepted), COREPOOL_REJECTED);
    CHECK(accepted == 1 && futures[0] && !futures[1]);
    EQ(corepool_execute_all(pool, tasks + 3, 1, &options, &accepted), COREPOOL_REJECTED);
    open_and_free(pool, &stuck);
    OK(outcome_of(futures[0]));
    CHECK_ENDED(a, 1, COREPOOL_OK);
    CHECK_ENDED(b, 1, COREPOOL_OK);
    CHECK_ENDED(c, 1, COREPOOL_OK);
    CHECK(refused.runs.count == 0 && refused.finalized.count == 0);
}

TEST(invoke_all_gives_every_outcome_in_order_and_finalizes_nothing) {
    corepool_config config = sized(2, 8);
    config.finalizer = probe_finalize;
    corepool_pool *pool = new_pool(config);
    corepool_task tasks[] = {{echo, NUMBER(1)}, {fail_with_arg, NUMBER(2)}, {echo, NUMBER(3)}};
    corepool_future *futures[3];
    OK(corepool_invoke_all(pool, tasks, 3, NULL, COREPOOL_FOREVER, futures));
    EQ(corepool_future_error_code(futures[1]), 2);
    corepool_future_free(futures[1]);
    CHECK(result_of(futures[0]) == 1 && result_of(futures[2]) == 3);
    OK(corepool_invoke_all(pool, NULL, 0, NULL, 0, NULL));

    corepool_options options = finalizing();
    INVALID(corepool_invoke_all(pool, tasks, 3, &options, 0, futures), "finalizer");
    CHECK(!futures[0]);
    OK(corepool_shutdown(pool));
    EQ(corepool_invoke_all(pool, tasks, 1, NULL, HOUR, futures), COREPOOL_SHUT_DOWN);
    EQ(outcome_of(futures[0]), COREPOOL_CANCELLED);
    corepool_free(pool);
}

TEST(timed_invoke_calls_cancel_what_is_unfinished) {
    corepool_pool *pool = new_pool(sized(1, 8));
    corepool_task task = {sleep_until_interrupted, NULL};
    corepool_future *future = NULL;
    OK(corepool_invoke_all(pool, &task, 1, NULL, 5 * MS, &future));
    EQ(outcome_of(future), COREPOOL_CANCELLED);
    EQ(corepool_invoke_any(pool, &task, 1, NULL, 5 * MS, &future, NULL), COREPOOL_TIMEOUT);
    EQ(outcome_of(future), COREPOOL_CANCELLED);
    corepool_free(pool);
}

static int win_once_arrived(void *it, void **result) {
    latch_await(&((gate *)it)->arrived, 1);
    return echo(NUMBER(42), result);
}

static int linger_after_interrupt(void *it, void **result) {
    sleep_until_interrupted(&((gate *)it)->arrived, result);
    for (int64_t end = now_ns() + 20 * MS; now_ns() < end;) {
        sched_yield();
    }
    gate_open(it);
    return 0;
}

TEST(invoke_any_returns_only_once_the_losers_have_left) {
    corepool_pool *pool = new_pool(sized(2, 8));
    gate loser = {0};
    corepool_task tasks[] = {{linger_after_interrupt, &loser}, {win_once_arrived, &loser}};
    corepool_future *futures[2];
    size_t winner = 9;
    OK(corepool_invoke_any(pool, tasks, 2, NULL, COREPOOL_FOREVER, futures, &winner));
    CHECK(winner == 1 && latch_count(&loser.opened) == 1);
    CHECK(outcome_of(futures[0]) == COREPOOL_CANCELLED && result_of(futures[1]) == 42);
    corepool_free(pool);
}

TEST(leave_running_returns_while_a_loser_is_stuck) {
    corepool_pool *pool = new_pool(sized(2, 8));
    gate loser = {0};
    corepool_task tasks[] = {{call_gate, &loser}, {win_once_arrived, &loser}};
    corepool_options options = default_options();
    options.leave_running = 1;
    OK(corepool_invoke_any(pool, tasks, 2, &options, COREPOOL_FOREVER, NULL, NULL));
    open_and_free(pool, &loser);
}

TEST(when_all_fail_invoke_any_gives_every_error) {
    corepool_pool *pool = new_pool(sized(2, 8));
    corepool_task tasks[] = {{fail_with_arg, NUMBER(1)}, {fail_with_arg, NUMBER(2)}};
    corepool_future *futures[2];
    EQ(corepool_invoke_any(pool, tasks, 2, NULL, HOUR, futures, NULL), COREPOOL_TASK_FAILED);
    for (int i = 0; i < 2; i++) {
        EQ(corepool_future_error_code(futures[i]), i + 1);
        corepool_future_free(futures[i]);
    }
    INVALID(corepool_invoke_any(pool, tasks, 0, NULL, HOUR, futures, NULL), "at least one");
    corepool_free(pool);
}

static void invoke_on(void *pool) {
    corepool_task task = {echo, &task};
    corepool_future *future = NULL;
    OK(corepool_invoke_all(pool, &task, 1, NULL, COREPOOL_FOREVER, &future));
    EQ(outcome_of(future), COREPOOL_HANDED_BACK);
}

TEST(a_borrowed_argument_is_never_handed_to_another_caller) {
    corepool_pool *pool = new_pool(sized(1, 8)), *invoker = new_pool(sized(1, 8));
    OK(corepool_pause(pool));
    OK(corepool_execute(invoker, invoke_on, pool));
    EVENTUALLY(stats_of(pool).queued == 1);
    corepool_unstarted *list = NULL;
    OK(corepool_shutdown_now(pool, &list));
    EQ(corepool_unstarted_count(list), 0);
    corepool_unstarted_free(list);
    corepool_free(invoker);
    corepool_free(pool);
}

static bool is_readable(int fd, int wait_ms) {
    struct pollfd request = {.fd = fd, .events = POLLIN};
    return poll(&request, 1, wait_ms) == 1;
}

TEST(a_completion_queue_yields_futures_whose_bodies_have_left) {
    corepool_pool *pool = new_pool(sized(2, 8));
    corepool_completions *queue = NULL;
    int fd = -1;
    OK(corepool_completions_new(pool, &queue));
    OK(corepool_completions_fd(queue, &fd));

    gate stuck = {0};
    corepool_future *slow = submit(pool, call_gate, &stuck, NULL), *next = NULL;
    latch_await(&stuck.arrived, 1);
    OK(corepool_completions_add(queue, corepool_future_retain(slow)));
    CHECK(corepool_future_cancel(slow, true) && !is_readable(fd, 0));
    EQ(corepool_completions_take(queue, MS, &next), COREPOOL_TIMEOUT);

    OK(corepool_completions_add(queue, submit(pool, echo, NUMBER(5), NULL)));
    CHECK(corepool_completions_outstanding(queue) == 2 && is_readable(fd, -1));
    OK(corepool_completions_take(queue, 0, &next));
    CHECK(result_of(next) == 5 && !is_readable(fd, 0));

    gate_open(&stuck);
    OK(corepool_completions_take(queue, COREPOOL_FOREVER, &next));
    CHECK(next == slow && corepool_completions_outstanding(queue) == 0);
    corepool_future_free(next);
    OK(corepool_completions_add(queue, slow));
    corepool_free(pool);
    corepool_completions_free(queue);
}
