#include "fixtures.h"

static void append_with_priority(corepool_pool *pool, char letter, int priority) {
    corepool_options options = default_options();
    options.priority = priority;
    OK(corepool_execute_call(pool, append_to_trail, NUMBER(letter), &options));
}

TEST(priority_orders_the_queue_and_eviction_takes_the_least_urgent) {
    corepool_config config = sized(1, 4);
    config.rejection = COREPOOL_REJECTION_DISCARD_OLDEST;
    corepool_pool *pool = new_pool(config);
    gate stuck = {0};
    occupy(pool, &stuck);
    append_with_priority(pool, 'd', 0);
    append_with_priority(pool, 'x', -1);
    append_with_priority(pool, 'b', 5);
    append_with_priority(pool, 'c', 5);
    append_with_priority(pool, 'a', 9);
    open_and_free(pool, &stuck);
    CHECK_TRAIL("abcd");
}

TEST(tasks_with_one_key_run_in_order_and_other_keys_pass) {
    corepool_pool *pool = new_pool(reporting(sized(4, 64)));
    gate stuck = {0};
    corepool_options options = default_options();
    options.key = "account-7";
    OK(corepool_execute_with(pool, gate_pass, &stuck, &options));
    OK(corepool_execute_call(pool, fail_with_arg, NUMBER(1), &options));
    options.key = "account-77";
    options.key_size = 9;
    for (const char *letter = "bcdefghijk"; *letter; letter++) {
        OK(corepool_execute_call(pool, append_to_trail, NUMBER(*letter), &options));
    }
    options.key_size = 10;
    OK(outcome_of(submit(pool, append_to_trail, NUMBER('a'), &options)));
    EQ(stats_of(pool).queued, 11);
    open_and_free(pool, &stuck);
    CHECK_TRAIL("abcdefghijk");
}

static corepool_pool *fibonacci_pool;

static int fibonacci(void *arg, void **result) {
    intptr_t n = (intptr_t)arg;
    if (n >= 2) {
        corepool_future *first = submit(fibonacci_pool, fibonacci, NUMBER(n - 1), NULL);
        corepool_future *second = submit(fibonacci_pool, fibonacci, NUMBER(n - 2), NULL);
        n = result_of(first) + result_of(second);
    }
    return echo(NUMBER(n), result);
}

TEST(nested_waits_finish_on_one_worker_and_on_three) {
    for (int workers = 1; workers <= 3; workers += 2) {
        OK(corepool_new_fixed(workers, NULL, &fibonacci_pool));
        EQ(result_of(submit(fibonacci_pool, fibonacci, NUMBER(11), NULL)), 89);
        corepool_free(fibonacci_pool);
    }
}
