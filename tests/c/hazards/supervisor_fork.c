#include "fixtures.h"

static corepool_supervisor *inherited;
static char *parents_url;
static latch changes;

static void count_change(void *context, const corepool_event *event) {
    if (event->kind == COREPOOL_EVENT_KIND_CHANGE) {
        latch_raise(context);
    }
}

static corepool_status apply(corepool_supervisor *supervisor, const char *text) {
    return corepool_supervisor_apply(supervisor, text, strlen(text), NULL, NULL, NULL);
}

static void succeed(void *old_pool) {
    char *url = NULL;
    corepool_supervisor *successor = NULL;
    corepool_pool *pool = old_pool;
    EQ(apply(inherited, "defaults.max_workers = 9"), COREPOOL_FORKED);
    CONTAINS(corepool_last_error(), "successor");
    EQ(corepool_supervisor_prometheus(inherited, &url), COREPOOL_FORKED);
    EQ(corepool_supervisor_remove_pool(inherited, "any", NULL), COREPOOL_FORKED);
    EQ(corepool_supervisor_close(inherited), COREPOOL_FORKED);
    EQ(corepool_supervisor_successor(inherited, &pool, 1, &successor), COREPOOL_FORKED);

    pool = new_pool(sized(1, 4));
    OK(corepool_supervisor_successor(inherited, &pool, 1, &successor));
    corepool_supervisor_free(inherited);
    EQ(config_of(pool).max_workers, 7);
    OK(corepool_supervisor_url(successor, &url));
    CHECK(url && strcmp(url, parents_url) != 0);
    OK(apply(successor, "defaults.max_workers = 9"));
    latch_await(&changes, 2);
    corepool_supervisor_free(successor);
    corepool_free(pool);
}

TEST(supervisor_in_a_forked_child_gives_errors_and_has_a_successor) {
    corepool_pool *pool = new_pool(sized(1, 4));
    corepool_supervisor_config config;
    OK(corepool_supervisor_config_init(&config, sizeof config));
    config.listen = "0";
    config.context = &changes;
    config.on_event = count_change;
    OK(corepool_supervisor_new(&config, &pool, 1, &inherited));
    OK(corepool_supervisor_url(inherited, &parents_url));
    OK(apply(inherited, "defaults.max_workers = 7"));
    latch_await(&changes, 1);
    EQ(status_of_child(succeed, pool), 0);

    OK(apply(inherited, "defaults.max_workers = 8"));
    EQ(config_of(pool).max_workers, 8);
    corepool_supervisor_free(inherited);
    corepool_free(pool);
}
