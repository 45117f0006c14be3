#include "fixtures.h"
#include "peers.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define SEVEN "[pools.orders]\nmax_workers = 7"
#define QUICK_ALARM "defaults.alarms.slow_task = {threshold = 0.02, window = 0.1}"

/* What the callbacks have been shown, one line each. */
typedef struct {
    char text[1 << 14];
    latch destroyed;
    corepool_supervisor *supervisor;
} notes;

static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;

#define NOTE(it, ...)                                                                              \
    do {                                                                                           \
        pthread_mutex_lock(&notes_lock);                                                           \
        char *text = ((notes *)(it))->text;                                                        \
        snprintf(text + strlen(text), sizeof((notes *)0)->text - strlen(text), __VA_ARGS__);       \
        pthread_mutex_unlock(&notes_lock);                                                         \
    } while (0)

static bool has(notes *it, const char *part) {
    pthread_mutex_lock(&notes_lock);
    bool found = strstr(it->text, part);
    pthread_mutex_unlock(&notes_lock);
    return found;
}

static void note_name(void *it, const char *name) { NOTE(it, "<%s>", name); }

static void note_log(void *it, corepool_level level, const char *line) {
    NOTE(it, "log %d %s\n", level, line);
}

static void note_alarm(void *it, const corepool_alarm *alarm) {
    CONTAINS(alarm->message, alarm->pool);
    CHECK(alarm->value >= alarm->threshold && *alarm->detail);
    CHECK(llabs(alarm->since / (1000 * MS) - time(NULL)) < 3600);
    if (alarm->kind == COREPOOL_ALARM_KIND_SLOW_TASK) {
        NOTE(it, "%s: %s in %s past %g\n", alarm->resolved ? "resolved" : "slow",
             alarm->task ? alarm->task : "?", alarm->pool, alarm->threshold);
    }
}

static void note_event(void *it, const corepool_event *event) {
    CONTAINS(event->json, "\"message\":");
    EQ(event->alarm != NULL, event->kind == COREPOOL_EVENT_KIND_ALARM);
    EQ(event->level == COREPOOL_LEVEL_ERROR, event->kind == COREPOOL_EVENT_KIND_REFUSED);
    if (event->alarm) {
        NOTE(it, "event of %s\n", event->alarm->pool);
    }
    if (event->kind == COREPOOL_EVENT_KIND_REFUSED) {
        CONTAINS(event->message, event->cause);
        NOTE(it, "refused %s:%zu %s\n", event->origin, event->line, event->key ? event->key : "");
    }
    for (size_t at = 0; at < event->change_count; at++) {
        const corepool_setting_change *each = &event->changes[at];
        NOTE(it, "%s/%s %s>%s\n", each->pool, each->key, each->old_value, each->new_value);
    }
    for (size_t at = 0; at < event->warning_count; at++) {
        NOTE(it, "warning %s\n", event->warnings[at]);
    }
}

static void note_destroyed(void *it) { latch_raise(&((notes *)it)->destroyed); }

static corepool_supervisor_config noting(notes *it) {
    corepool_supervisor_config config;
    OK(corepool_supervisor_config_init(&config, sizeof config));
    config.sample_interval = 10 * MS;
    config.context = it;
    config.destroy_context = note_destroyed;
    config.on_event = note_event;
    config.log = note_log;
    return config;
}

static corepool_pool *named(const char *name) {
    corepool_config config = sized(2, 8);
    config.name = name;
    return new_pool(config);
}

/* Static, since a callback may outlast a free that gave up waiting for it. */
static notes seen;
static corepool_pool *orders;
static corepool_supervisor *supervisor;

static void start(corepool_supervisor_config config) {
    orders = named("orders");
    OK(corepool_supervisor_new(&config, &orders, 1, &supervisor));
}

static void finish(void) {
    corepool_supervisor_free(supervisor);
    corepool_free(orders);
    latch_await(&seen.destroyed, 1);
    EQ(latch_count(&seen.destroyed), 1);
}

static corepool_status apply(const char *text, const char *format) {
    return corepool_supervisor_apply(supervisor, text, strlen(text), format, NULL, NULL);
}

static int64_t max_workers(void) { return config_of(orders).max_workers; }

TEST(supervisor_applies_each_format_and_tells_of_the_change) {
    start(noting(&seen));
    notes shown = {0};
    const char *text = SEVEN "\n[pools.later]\nmax_workers = 3 and this is past the length";
    size_t length = (size_t)(strstr(text, " and") - text);
    OK(corepool_supervisor_apply(supervisor, text, length, NULL, note_event, &shown));
    EQ(max_workers(), 7);
    CONTAINS(shown.text, "orders/max_workers 2>7");
    CONTAINS(strstr(shown.text, "warning"), "later");
    OK(apply("pools: {orders: {max_workers: 8}}", "yaml"));
    OK(apply("{\"pools\": {\"orders\": {\"max_workers\": 9}}}", "json"));
    EVENTUALLY(has(&seen, "orders/max_workers 8>9"));
    CHECK(has(&seen, "log 0 applied"));
    finish();
}

TEST(supervisor_refuses_a_bad_document_with_its_line_and_key) {
    start(noting(&seen));
    notes shown = {0};
    const char *text = SEVEN "\nmax_wrokers = 1";
    EQ(corepool_supervisor_apply(supervisor, text, strlen(text), NULL, note_event, &shown),
       COREPOOL_BAD_DOCUMENT);
    CONTAINS(corepool_last_error(), "line 3");
    CONTAINS(shown.text, "refused apply():3 pools.orders.max_wrokers");
    EQ(max_workers(), 2);
    EVENTUALLY(has(&seen, "log 2 settings kept"));

    text = "{\"defaults\": {\"a\\u0000z\": 1}}";
    EQ(corepool_supervisor_apply(supervisor, text, strlen(text), "json", note_event, &shown),
       COREPOOL_BAD_DOCUMENT);
    CONTAINS(shown.text, "defaults.a\\0z");
    finish();
}

TEST(supervisor_takes_and_lets_go_of_pools) {
    start(noting(&seen));
    OK(apply("pools.mail.max_workers = 5", NULL));
    corepool_pool *mail = named("mail");
    OK(corepool_supervisor_add_pool(supervisor, mail));
    EQ(config_of(mail).max_workers, 5);
    corepool_pool *twin = named("mail");
    INVALID(corepool_supervisor_add_pool(supervisor, twin), "mail");
    corepool_free(twin);

    bool removed = false;
    OK(corepool_supervisor_remove_pool(supervisor, "orders", &removed));
    CHECK(removed);
    OK(corepool_supervisor_remove_pool(supervisor, "orders", &removed));
    CHECK(!removed);
    notes names = {0};
    OK(corepool_supervisor_pools(supervisor, note_name, &names));
    EQ(strcmp(names.text, "<mail>"), 0);
    corepool_free(mail);
    finish();
}

TEST(supervisor_follows_a_file_and_will_not_start_on_a_bad_one) {
    document file = document_new("[pools");
    corepool_supervisor_config config = noting(&seen);
    config.source = file.path;
    config.format = "toml";
    EQ(corepool_supervisor_new(&config, NULL, 0, &supervisor), COREPOOL_BAD_DOCUMENT);
    CONTAINS(corepool_last_error(), file.path);
    CHECK(!supervisor && latch_count(&seen.destroyed) == 0 && !*seen.text);

    document_save(&file, SEVEN);
    start(config);
    EQ(max_workers(), 7);
    document_save(&file, "defaults.max_workers = 4");
    EVENTUALLY(max_workers() == 4);
    finish();
    unlink(file.path);
}

TEST(supervisor_polls_a_url_with_its_headers) {
    static peer server;
    peer_start(&server, "{\"data\": \"defaults.max_workers = 6\"}");
    char url[64];
    snprintf(url, sizeof url, "http://%s/pools.toml", server.address);
    corepool_header headers[] = {{"x-token", "abc"}, {"x-zone", "eu"}};
    corepool_supervisor_config config = noting(&seen);
    config.source = url;
    config.poll_interval = HOUR;
    config.json_pointer = "/data";
    config.headers = headers;
    config.header_count = 2;
    start(config);
    CONTAINS(peer_request(&server), "x-token: abc\r\nx-zone: eu");
    EVENTUALLY(max_workers() == 6);
    finish();
}

TEST(supervisor_reads_an_etcd_key) {
    static peer server;
    /* The value is "defaults.max_workers = 6". */
    peer_start(&server, "{\"header\": {\"revision\": \"2\"}, \"kvs\": [{\"mod_revision\": \"2\", "
                        "\"value\": \"ZGVmYXVsdHMubWF4X3dvcmtlcnMgPSA2\"}]}");
    char url[64];
    snprintf(url, sizeof url, "etcd://%s/pools.toml", server.address);
    corepool_supervisor_config config = noting(&seen);
    config.source = url;
    start(config);
    CONTAINS(peer_request(&server), "POST /v3/kv/range");
    EVENTUALLY(max_workers() == 6);
    finish();
}

TEST(supervisor_raises_and_resolves_an_alarm) {
    static peer receiver;
    peer_start(&receiver, "");
    char url[64];
    snprintf(url, sizeof url, "http://%s/hook", receiver.address);
    corepool_header header = {"x-token", "abc"};
    corepool_webhook hook = {url, "{\"at\": \"{{pool}}\"}", &header, 1};
    corepool_supervisor_config config = noting(&seen);
    config.on_alarm = note_alarm;
    config.webhooks = &hook;
    config.webhook_count = 1;
    start(config);
    OK(apply(QUICK_ALARM, NULL));
    gate stuck = {0};
    corepool_options options = default_options();
    options.name = "stuck";
    corepool_future *future = submit(orders, call_gate, &stuck, &options);

    EVENTUALLY(has(&seen, "slow: stuck in orders past 0.02\nevent of orders"));
    CONTAINS(peer_request(&receiver), "{\"at\":\"orders\"}");
    CONTAINS(receiver.request, "x-token: abc");
    notes open = {0};
    OK(corepool_supervisor_alarms(supervisor, note_alarm, &open));
    CONTAINS(open.text, "slow: stuck");
    gate_open(&stuck);
    OK(outcome_of(future));
    EVENTUALLY(has(&seen, "resolved: "));
    finish();
}

TEST(supervisor_gives_and_serves_metrics) {
    corepool_supervisor_config config = noting(&seen);
    config.listen = "0";
    start(config);
    const char *metric = "executor_pool_max_threads{name=\"orders\"} 2";
    char *url = NULL, *prometheus = NULL, *json = NULL, *none = "";
    OK(corepool_supervisor_url(supervisor, &url));
    CONTAINS(url, "http://127.0.0.1:");
    CONTAINS(http_get(url, "/metrics"), metric);
    OK(corepool_supervisor_prometheus(supervisor, &prometheus));
    OK(corepool_supervisor_json(supervisor, &json));

    corepool_supervisor *second = NULL;
    config.listen = strrchr(url, ':') + 1;
    EQ(corepool_supervisor_new(&config, NULL, 0, &second), COREPOOL_SYSTEM_ERROR);
    EVENTUALLY(corepool_supervisor_close(supervisor) == COREPOOL_OK);
    OK(corepool_supervisor_url(supervisor, &none));
    CHECK(!none);
    EQ(apply(SEVEN, NULL), COREPOOL_SHUT_DOWN);
    finish();

    CONTAINS(prometheus, metric);
    CONTAINS(json, "\"name\":\"orders\"");
    corepool_supervisor_text_free(url);
    corepool_supervisor_text_free(prometheus);
    corepool_supervisor_text_free(json);
}

static void take_advice(void *taken, const corepool_advice *advice) {
    if (advice->diagnosis == COREPOOL_DIAGNOSIS_NEVER_GROWS) {
        EQ(strcmp(advice->pool, "orders"), 0);
        CONTAINS(advice->message, advice->summary);
        CONTAINS(advice->evidence, "capacity of 1000");
        OK(corepool_reconfigure(orders, advice->suggested));
        *(bool *)taken = true;
    }
}

TEST(supervisor_gives_advice_that_a_pool_can_take) {
    start(noting(&seen));
    OK(apply("defaults = {core_workers = 1, max_workers = 4, queue_capacity = 1000}", NULL));
    gate stuck = {0};
    for (int task = 0; task < 20; task++) {
        OK(corepool_execute(orders, gate_pass, &stuck));
    }
    bool taken = false;
    EVENTUALLY((OK(corepool_supervisor_advice(supervisor, take_advice, &taken)), taken));
    latch_await(&stuck.arrived, 4);
    EQ(config_of(orders).queue_capacity, 1000);
    gate_open(&stuck);
    finish();
}

static void close_and_free(void *applied, const corepool_event *event) {
    latch_await(applied, 1);
    EQ(corepool_supervisor_close(supervisor), COREPOOL_TIMEOUT);
    corepool_supervisor_free(supervisor);
    EQ(latch_count(applied), 1);
}

TEST(supervisor_may_be_freed_by_its_own_callback) {
    static latch steps;
    corepool_supervisor_config config = noting(NULL);
    config.context = &steps;
    config.destroy_context = raise_latch;
    config.on_event = close_and_free;
    config.log = NULL;
    start(config);
    OK(apply(SEVEN, NULL));
    latch_raise(&steps);
    latch_await(&steps, 2);
    corepool_free(orders);
}

TEST(supervisor_names_each_bad_setting) {
    corepool_supervisor_config config;
#define REFUSED(change, part)                                                                      \
    (config = noting(&seen), (change),                                                             \
     INVALID(corepool_supervisor_new(&config, NULL, 0, &supervisor), part))
    corepool_header nameless = {NULL, "abc"}, garbled = {"x-token", "abc\xff"};
    corepool_webhook nowhere = {NULL, NULL, NULL, 0};
    REFUSED(config.size = 0, "supervisor config size 0");
    REFUSED(config.size += 8, "too large");
    REFUSED(config.sample_interval = -1, "sample_interval -1");
    REFUSED(config.sample_interval = 1, "sample_interval");
    REFUSED(config.listen = "\xff", "listen");
    REFUSED(config.format = "ini", "format \"ini\"");
    REFUSED(config.format = "toml", "format needs one");
    REFUSED(config.header_count = 1, "headers NULL");
    REFUSED((config.header_count = 1, config.headers = &nameless), "header name NULL");
    REFUSED((config.header_count = 1, config.headers = &garbled), "header value (not shown)");
    REFUSED((config.webhook_count = 1, config.webhooks = &nowhere), "webhook url NULL");
    REFUSED((config.source = "a.toml", config.poll_interval = HOUR), "interval");
    REFUSED((config.source = "a.toml", config.client_certificate = "a.pem"), "client_key NULL");
    EQ(latch_count(&seen.destroyed), 0);
}

TEST(supervisor_reads_the_certificates_that_it_is_given) {
    static peer server;
    char url[64];
    peer_start(&server, "");
    snprintf(url, sizeof url, "https://%s/pools.toml", server.address);
    corepool_supervisor_config config = noting(&seen);
    config.source = url;
    config.ca_file = "no-ca.pem";
    EQ(corepool_supervisor_new(&config, NULL, 0, &supervisor), COREPOOL_SYSTEM_ERROR);
    CONTAINS(corepool_last_error(), "no-ca.pem");
    config.ca_file = NULL;
    config.client_certificate = config.client_key = "no-me.pem";
    EQ(corepool_supervisor_new(&config, NULL, 0, &supervisor), COREPOOL_SYSTEM_ERROR);
    CONTAINS(corepool_last_error(), "no-me.pem");
    /* Neither got as far as the server, so this is its first request. */
    http_get(server.address, "/");
    CONTAINS(peer_request(&server), "GET / ");
}

TEST(supervisor_calls_refuse_null) {
    char *text = NULL;
    INVALID(corepool_supervisor_config_init(NULL, 8), "config NULL");
    INVALID(corepool_supervisor_new(NULL, NULL, 0, NULL), "out NULL");
    INVALID(corepool_supervisor_new(NULL, NULL, 1, &supervisor), "pools NULL");
    INVALID(corepool_supervisor_new(NULL, &orders, 1, &supervisor), "pool NULL");
    INVALID(corepool_supervisor_successor(NULL, NULL, 0, &supervisor), "supervisor NULL");
    INVALID(corepool_supervisor_close(NULL), "supervisor NULL");
    INVALID(apply(SEVEN, NULL), "supervisor NULL");
    INVALID(corepool_supervisor_url(NULL, &text), "supervisor NULL");
    corepool_supervisor_free(NULL);
    corepool_supervisor_text_free(NULL);

    OK(corepool_supervisor_new(NULL, NULL, 0, &supervisor));
    INVALID(corepool_supervisor_add_pool(supervisor, NULL), "pool NULL");
    INVALID(corepool_supervisor_remove_pool(supervisor, NULL, NULL), "name NULL");
    INVALID(corepool_supervisor_apply(supervisor, NULL, 1, NULL, NULL, NULL), "document NULL");
    INVALID(corepool_supervisor_json(supervisor, NULL), "out NULL");
    INVALID(corepool_supervisor_pools(supervisor, NULL, NULL), "visit NULL");
    INVALID(corepool_supervisor_alarms(supervisor, NULL, NULL), "visit NULL");
    INVALID(corepool_supervisor_advice(supervisor, NULL, NULL), "visit NULL");
    corepool_supervisor_free(supervisor);
}

TEST(supervisor_reads_only_as_much_of_a_config_as_the_program_knows) {
    corepool_supervisor_config config;
    memset(&config, 0xff, sizeof config);
    OK(corepool_supervisor_config_init(&config, offsetof(corepool_supervisor_config, source)));
    OK(corepool_supervisor_new(&config, NULL, 0, &supervisor));
    corepool_supervisor_free(supervisor);
}
