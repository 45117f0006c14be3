#include "fixtures.h"

#include <stdio.h>

TEST(a_fresh_config_gives_the_defaults) {
    corepool_pool *pool = new_pool(default_config());
    corepool_config config = config_of(pool);
    CHECK(config.max_workers >= 1 && config.core_workers == config.max_workers);
    CHECK(config.queue_capacity == 1024 && config.keep_alive == 60000 * MS);
    CHECK(config.rejection == COREPOOL_REJECTION_ABORT && config.run_timeout == COREPOOL_FOREVER);
    CONTAINS(corepool_name(pool), "pool-");
    corepool_free(pool);
}

TEST(either_size_alone_is_valid) {
    corepool_config config = default_config();
    config.core_workers = 999;
    corepool_pool *pool = new_pool(config);
    CHECK(config_of(pool).max_workers >= 999);
    corepool_free(pool);

    config = default_config();
    config.max_workers = 1;
    pool = new_pool(config);
    config.max_workers = 7;
    OK(corepool_reconfigure(pool, &config));
    EQ(config_of(pool).core_workers, 7);
    corepool_free(pool);
}

TEST(every_live_setting_can_be_changed_and_read_back) {
    corepool_config wanted = sized(5, COREPOOL_UNBOUNDED);
    wanted.core_workers = 2;
    wanted.rejection = COREPOOL_REJECTION_BLOCK;
    wanted.growth = COREPOOL_GROWTH_EAGER;
    wanted.block_timeout = 11;
    wanted.keep_alive = 12;
    wanted.queue_timeout = 13;
    wanted.run_timeout = 14;
    wanted.max_timers = 15;
    wanted.allow_core_timeout = 1;
    wanted.run_delayed_after_shutdown = 0;
    wanted.continue_periodic_after_shutdown = 1;
    corepool_pool *pool = new_pool(default_config());
    OK(corepool_reconfigure(pool, &wanted));
    corepool_config got = config_of(pool);
    EQ(memcmp(&got, &wanted, sizeof got), 0);
    corepool_free(pool);
}

TEST(reconfigure_acts_on_the_backlog_or_changes_nothing) {
    corepool_pool *pool = new_pool(sized(1, 4));
    gate stuck = {0};
    occupy(pool, &stuck);
    OK(corepool_execute(pool, gate_pass, &stuck));

    corepool_config changes = sized(2, 9);
    changes.core_workers = 3;
    INVALID(corepool_reconfigure(pool, &changes), "core_workers 3");
    changes.core_workers = 2;
    changes.name = "renamed";
    INVALID(corepool_reconfigure(pool, &changes), "name");
    EQ(config_of(pool).queue_capacity, 4);

    changes.name = NULL;
    OK(corepool_reconfigure(pool, &changes));
    latch_await(&stuck.arrived, 2);
    open_and_free(pool, &stuck);
}

TEST(presets_have_javas_settings) {
    corepool_pool *pools[5];
    corepool_config overrides = default_config();
    overrides.max_workers = 9;
    OK(corepool_new_fixed(3, NULL, &pools[0]));
    OK(corepool_new_scheduled(0, NULL, &pools[1]));
    OK(corepool_new_single(NULL, &pools[2]));
    OK(corepool_new_single_scheduled(NULL, &pools[3]));
    OK(corepool_new_cached(&overrides, &pools[4]));
    INVALID(corepool_reconfigure(pools[2], &overrides), "max_workers 9");
    INVALID(corepool_reconfigure(pools[3], &overrides), "max_workers 9");
    INVALID(corepool_new_fixed(0, NULL, &pools[0]), "max_workers 0");
    const int64_t core[] = {3, 0, 1, 1, 0}, max[] = {3, 1, 1, 1, 9};
    for (int i = 0; i < 5; i++) {
        corepool_config config = config_of(pools[i]);
        CHECK(config.core_workers == core[i] && config.max_workers == max[i]);
        EQ(config.queue_capacity, i == 4 ? 0 : COREPOOL_UNBOUNDED);
        corepool_free(pools[i]);
    }
}

#define BAD_CONFIG(field, value, message)                                                          \
    do {                                                                                           \
        corepool_config config = default_config();                                                 \
        corepool_pool *pool = NULL;                                                                \
        config.destroy_context = (corepool_destroy_fn)abort;                                       \
        config.field = value;                                                                      \
        INVALID(corepool_new(&config, &pool), message);                                            \
        CHECK(!pool);                                                                              \
    } while (0)

TEST(a_bad_setting_is_named_with_its_value) {
    BAD_CONFIG(max_workers, 0, "max_workers 0");
    BAD_CONFIG(max_workers, INT64_MAX, "max_workers 9223372036854775807");
    BAD_CONFIG(core_workers, -1, "core_workers -1");
    BAD_CONFIG(queue_capacity, -1, "queue_capacity -1");
    BAD_CONFIG(rejection, 77, "rejection 77");
    BAD_CONFIG(rejection, COREPOOL_REJECTION_CALLBACK, "rejection_callback NULL");
    BAD_CONFIG(growth, -3, "growth -3");
    BAD_CONFIG(block_timeout, 5, "block_timeout 5");
    BAD_CONFIG(keep_alive, -5, "keep_alive -5");
    BAD_CONFIG(queue_timeout, 0, "queue_timeout 0");
    BAD_CONFIG(allow_core_timeout, 2, "allow_core_timeout 2");
    BAD_CONFIG(stack_size, 1, "stack_size 1");
    BAD_CONFIG(name, "\xff", "UTF-8");
    BAD_CONFIG(size, 0, "config size 0");
    BAD_CONFIG(size, 13, "config size 13");
    BAD_CONFIG(size, sizeof config + 8, "config size");
}

#define BAD_OPTION(field, value, message)                                                          \
    do {                                                                                           \
        corepool_options options = finalizing();                                                   \
        options.field = value;                                                                     \
        INVALID(corepool_execute_with(pool, probe_run, NULL, &options), message);                  \
    } while (0)

TEST(a_bad_option_is_named_with_its_value) {
    corepool_pool *pool = new_pool(sized(1, 0));
    BAD_OPTION(rejection, COREPOOL_REJECTION_CALLBACK, "rejection 5");
    BAD_OPTION(run_timeout, -1, "run_timeout -1");
    BAD_OPTION(queue_timeout, 0, "queue_timeout 0");
    BAD_OPTION(key_size, 4, "key NULL");
    BAD_OPTION(key, "needs a queue", "queue_capacity 0");
    BAD_OPTION(non_blocking, 7, "non_blocking 7");
    BAD_OPTION(missed_runs, 3, "missed_runs 3");
    BAD_OPTION(on_failure, 2, "on_failure 2");
    BAD_OPTION(size, 4, "options size 4");
    EQ(stats_of(pool).accepted, 0);
    corepool_free(pool);
}

TEST(a_null_gets_a_status_and_a_message) {
    corepool_config config = default_config();
    corepool_pool *pool = new_pool(config);
    corepool_future *future = NULL;
    size_t accepted = 9;
    INVALID(corepool_config_init(NULL, sizeof config), "config NULL");
    INVALID(corepool_new(NULL, &pool), "config NULL");
    INVALID(corepool_new(&config, NULL), "out NULL");
    INVALID(corepool_reconfigure(pool, NULL), "changes NULL");
    INVALID(corepool_execute(NULL, nothing, NULL), "pool NULL");
    INVALID(corepool_execute(pool, NULL, NULL), "run NULL");
    INVALID(corepool_submit(pool, NULL, NULL, &future), "call NULL");
    INVALID(corepool_submit(pool, echo, NULL, NULL), "out NULL");
    INVALID(corepool_schedule(pool, 0, NULL, NULL, NULL, NULL), "call NULL");
    INVALID(corepool_execute_all(pool, NULL, 1, NULL, &accepted), "tasks NULL");
    INVALID(corepool_future_get(NULL, 0, NULL), "future NULL");
    INVALID(corepool_shutdown(NULL), "pool NULL");
    INVALID(corepool_get_stats(pool, NULL, 8), "stats NULL");
    INVALID(corepool_completions_take(NULL, 0, &future), "queue NULL");
    INVALID(corepool_unstarted_take(NULL, 0), "list NULL");
    INVALID(corepool_worker_run(NULL), "worker NULL");
    INVALID(corepool_wait_idle(pool, -1), "timeout_ns -1");
    CHECK(!corepool_future_cancel(NULL, true) && !corepool_is_shutdown(NULL) &&
          !corepool_name(NULL));
    CONTAINS(corepool_last_error(), "pool NULL");
    CHECK(!future && accepted == 0 && stats_of(pool).accepted == 0);
    corepool_future_free(NULL);
    corepool_unstarted_free(NULL);
    corepool_completions_free(NULL);
    corepool_free(NULL);
    corepool_free(pool);
}

/* The bytes past an older program's struct are poisoned: they must be neither read nor written. */
static void *poisoned(size_t size) { return memset(malloc(size), 0x5a, size); }

TEST(a_program_with_smaller_structs_runs) {
    corepool_config *config = poisoned(sizeof *config);
    OK(corepool_config_init(config, offsetof(corepool_config, queue_capacity)));
    config->max_workers = 3;
    corepool_pool *pool = NULL;
    OK(corepool_new(config, &pool));
    CHECK(config_of(pool).max_workers == 3 && config_of(pool).queue_capacity == 1024);

    corepool_options *options = poisoned(sizeof *options);
    OK(corepool_options_init(options, offsetof(corepool_options, destroy_result)));
    options->finalizer = probe_finalize;
    probe task = {0};
    OK(outcome_of(submit(pool, probe_call, &task, options)));
    CHECK_ENDED(task, 1, COREPOOL_OK);

    corepool_stats *stats = poisoned(sizeof *stats);
    OK(corepool_get_stats(pool, stats, offsetof(corepool_stats, succeeded)));
    CHECK(stats->accepted == 1 && stats->succeeded == 0x5a5a5a5a5a5a5a5a);
    EQ(config->queue_capacity, 0x5a5a5a5a5a5a5a5a);
    free(config);
    free(options);
    free(stats);
    corepool_free(pool);
}

TEST(the_size_of_a_pointer_is_not_taken_for_an_older_struct) {
    corepool_config config;
    EQ(corepool_config_init(&config, sizeof(void *)), COREPOOL_INVALID_ARGUMENT);
    CONTAINS(corepool_last_error(), "a pointer's size");
}

static void fail_a_call(void *arg) {
    EQ(strlen(corepool_last_error()), 0);
    INVALID(corepool_sleep(-2), "duration_ns -2");
}

TEST(the_last_error_is_per_thread_and_cut_to_fit) {
    char name[2000] = {0};
    corepool_config config = sized(1, 0);
    config.name = memset(name, 'n', sizeof name - 1);
    corepool_pool *pool = new_pool(config);
    OK(corepool_pause(pool));
    EQ(corepool_execute(pool, nothing, NULL), COREPOOL_REJECTED);
    OK(corepool_resume(pool));
    OK(corepool_execute(pool, fail_a_call, NULL));
    corepool_free(pool);
    CONTAINS(corepool_last_error(), "nnnn");
    CHECK(strlen(corepool_last_error()) < sizeof name - 1);
}

TEST(versions_and_status_names) {
    char text[32];
    uint32_t packed = corepool_version();
    snprintf(text, sizeof text, "%u.%u.%u", packed / 1000000, packed / 1000 % 1000, packed % 1000);
    EQ(packed, COREPOOL_VERSION);
    EQ(strcmp(text, COREPOOL_VERSION_STRING), 0);
    EQ(strcmp(text, corepool_version_string()), 0);
    CONTAINS(corepool_status_name(COREPOOL_HANDED_BACK), "COREPOOL_HANDED_BACK");
    CONTAINS(corepool_status_name(-1), "unknown");
}
