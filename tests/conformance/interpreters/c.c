/* Runs conformance steps on the C API. See ../README.md. */
#include <corepool.h>

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define HOUR (3600000 * MILLISECOND)
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MOST_JOBS = 100, LONGEST_LINE = 4096, PAUSE_NS = 20000 };

typedef struct {
    int id;
    bool sleeps, fails;
    /* In C, the submit call itself tells of a discard, and gives no future. */
    bool discarded;
    const char *_Atomic body;
    sem_t gate;
    corepool_future *future;
} job;

/* In the order of corepool_rejection. */
static const char *const POLICIES[] = {"abort",          "caller_runs", "discard",
                                       "discard_oldest", "block",       "callback"};

static pthread_t submitter;
static corepool_pool *pool;
static job jobs[MOST_JOBS];
static atomic_int reported;

static void must(corepool_status status) {
    if (status != COREPOOL_OK) {
        fprintf(stderr, "%s: %s\n", corepool_status_name(status), corepool_last_error());
        abort();
    }
}

static bool is(const char *word, const char *wanted) { return strcmp(word, wanted) == 0; }

static int number(const char *word) { return (int)strtol(word, NULL, 10); }

/* Says whether the task is to fail. */
static bool perform(job *it) {
    if (pthread_equal(pthread_self(), submitter)) {
        it->body = "caller";
        return it->id % 2 == 1;
    }
    it->body = "running";
    if (it->sleeps) {
        it->fails = corepool_sleep(HOUR) == COREPOOL_INTERRUPTED;
    } else {
        sem_wait(&it->gate);
    }
    it->body = corepool_interrupted() ? "interrupted" : "left";
    return it->fails;
}

static int call(void *arg, void **result) {
    job *it = arg;
    *result = it;
    return perform(it) ? it->id + 1 : 0;
}

static int judge(void *context, const corepool_task_info *task, corepool_cause cause) {
    return ((const job *)task->arg)->id % COREPOOL_REJECTION_BLOCK;
}

static int count_report(void *context, const corepool_incident *incident) {
    reported++;
    return 0;
}

static void end_scenario(void) {
    corepool_free(pool);
    for (job *it = jobs; it < jobs + MOST_JOBS; it++) {
        if (it->body) {
            corepool_future_free(it->future);
            sem_destroy(&it->gate);
        }
    }
    memset(jobs, 0, sizeof jobs);
    reported = 0;
}

static const char *offer(job *it, bool with_future, int priority, bool sleeps) {
    corepool_options options;
    must(corepool_options_init(&options, sizeof options));
    options.priority = priority;
    it->id = (int)(it - jobs);
    it->sleeps = sleeps;
    it->body = "unstarted";
    sem_init(&it->gate, 0, 0);
    corepool_status status = with_future
                                 ? corepool_submit_with(pool, call, it, &options, &it->future)
                                 : corepool_execute_call(pool, call, it, &options);
    it->discarded = with_future && status == COREPOOL_DISCARDED;
    switch (status) {
    case COREPOOL_OK:
    case COREPOOL_DISCARDED:
        return "ok";
    case COREPOOL_REJECTED:
        return "saturated";
    case COREPOOL_SHUT_DOWN:
        return "shutdown";
    default:
        return corepool_status_name(status);
    }
}

static void hand_back(void) {
    corepool_unstarted *list;
    must(corepool_shutdown_now(pool, &list));
    printf("unstarted");
    for (size_t i = 0; i < corepool_unstarted_count(list); i++) {
        printf(" %d", ((const job *)corepool_unstarted_get(list, i)->arg)->id);
    }
    corepool_unstarted_free(list);
}

/* The steps that make a pool or change its settings. */
static const char *configure(const char *verb, char args[][32]) {
    corepool_config config;
    must(corepool_config_init(&config, sizeof config));
    if (is(verb, "new") || is(verb, "resize")) {
        config.core_workers = number(args[0]);
        config.max_workers = number(args[1]);
    } else if (is(verb, "keep_alive")) {
        config.keep_alive = number(args[0]) * MILLISECOND;
    } else if (is(verb, "core_timeout")) {
        config.allow_core_timeout = number(args[0]);
    } else if (is(verb, "policy")) {
        for (size_t i = 0; i < COUNT(POLICIES); i++) {
            config.rejection = is(args[0], POLICIES[i]) ? (int32_t)i : config.rejection;
        }
        config.block_timeout = is(args[0], "block") ? MILLISECOND : config.block_timeout;
        config.rejection_callback = is(args[0], "callback") ? judge : NULL;
    } else {
        return "no such step";
    }
    if (!is(verb, "new")) {
        corepool_status status = corepool_reconfigure(pool, &config);
        return status == COREPOOL_OK                 ? "ok"
               : status == COREPOOL_INVALID_ARGUMENT ? "invalid"
                                                     : corepool_status_name(status);
    }
    bool unbounded = is(args[2], "unbounded") || is(args[2], "priority");
    config.queue_capacity = unbounded ? COREPOOL_UNBOUNDED : number(args[2]);
    config.keep_alive = HOUR;
    config.on_error = count_report;
    end_scenario();
    must(corepool_new(&config, &pool));
    return "ok";
}

/* Prints the step's result. */
static void step(const char *line) {
    char verb[32] = "", args[3][32] = {""};
    sscanf(line, "%31s %31s %31s %31s", verb, args[0], args[1], args[2]);
    job *it = &jobs[number(args[0]) % MOST_JOBS];
    if (is(verb, "submit") || is(verb, "execute")) {
        printf("%s", offer(it, is(verb, "submit"), number(args[1]), is(args[2], "sleeps")));
    } else if (is(verb, "finish") || is(verb, "fail")) {
        it->fails = is(verb, "fail");
        sem_post(&it->gate);
        printf("ok");
    } else if (is(verb, "cancel") || is(verb, "interrupt")) {
        printf("%d", !it->discarded && corepool_future_cancel(it->future, is(verb, "interrupt")));
    } else if (is(verb, "prestart")) {
        bool started;
        must(corepool_prestart_core_worker(pool, &started));
        printf("%d", started);
    } else if (is(verb, "prestart_all")) {
        size_t started;
        must(corepool_prestart_all_core_workers(pool, &started));
        printf("%zu", started);
    } else if (is(verb, "shutdown")) {
        must(corepool_shutdown(pool));
        printf("ok");
    } else if (is(verb, "shutdown_now")) {
        hand_back();
    } else {
        printf("%s", configure(verb, args));
    }
}

static int print_outcome(FILE *out, const job *it) {
    if (!it->future) {
        return fputs(it->discarded ? "discarded" : "none", out);
    }
    void *result;
    corepool_task_state state;
    corepool_status status = corepool_future_get(it->future, 0, &result);
    switch (status) {
    case COREPOOL_OK:
        return fprintf(out, "returned%d", ((const job *)result)->id);
    case COREPOOL_TASK_FAILED:
        return fprintf(out, "threw%d", corepool_future_error_code(it->future) - 1);
    case COREPOOL_CANCELLED:
        return fputs("cancelled", out);
    case COREPOOL_EVICTED:
        return fputs("evicted", out);
    case COREPOOL_HANDED_BACK:
        return fputs("handed_back", out);
    case COREPOOL_TIMEOUT:
        must(corepool_future_state(it->future, &state));
        return fputs(state == COREPOOL_TASK_STATE_QUEUED    ? "queued"
                     : state == COREPOOL_TASK_STATE_RUNNING ? "running"
                                                            : "other",
                     out);
    default:
        return fputs(corepool_status_name(status), out);
    }
}

static const char *observe(void) {
    static char line[LONGEST_LINE];
    corepool_stats stats;
    must(corepool_get_stats(pool, &stats, sizeof stats));
    FILE *out = fmemopen(line, sizeof line, "w");
    fprintf(out,
            "shutdown=%d terminating=%d terminated=%d workers=%" PRIu64 " active=%" PRIu64
            " largest=%" PRIu64 " queued=%" PRIu64 " accepted=%" PRIu64 " completed=%" PRIu64
            " rejected=%" PRIu64 " reported=%d",
            corepool_is_shutdown(pool), corepool_is_terminating(pool), corepool_is_terminated(pool),
            stats.workers, stats.active, stats.largest, stats.queued, stats.accepted,
            stats.succeeded + stats.failed, stats.rejected_saturated + stats.rejected_shutdown,
            reported);
    for (const job *it = jobs; it < jobs + MOST_JOBS; it++) {
        if (it->body) {
            fprintf(out, " %d=%s/", it->id, it->body);
            print_outcome(out, it);
        }
    }
    fclose(out);
    return line;
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static void pause_for(int64_t nanoseconds) {
    if (nanoseconds > 0) {
        nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
    }
}

int main(int argc, char **argv) {
    int64_t delay = number(argv[1]) * MILLISECOND, patience = number(argv[2]) * MILLISECOND;
    submitter = pthread_self();
    for (char line[LONGEST_LINE]; fgets(line, sizeof line, stdin);) {
        step(strtok(line, "|"));
        const char *expected = strtok(NULL, "\n");
        pause_for(delay);
        int64_t deadline = now() + patience;
        const char *seen;
        while (!is(seen = observe(), expected) && now() < deadline) {
            pause_for(PAUSE_NS);
        }
        printf("|%s\n", seen);
        fflush(stdout);
    }
    end_scenario();
    return 0;
}
