#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_TESTS = 512, SECONDS_PER_TEST = 120 };

typedef struct {
    const char *name;
    void (*body)(void);
} test;

static test tests[MOST_TESTS];
static int test_count;

void register_test(const char *name, void (*body)(void)) {
    CHECK(test_count < MOST_TESTS);
    tests[test_count++] = (test){name, body};
}

void fail_test(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: %s\n  last error: %s\n", file, line, what, corepool_last_error());
    _exit(1);
}

void check_equal(const char *file, int line, const char *what, long long got, long long wanted) {
    if (got != wanted) {
        fprintf(stderr, "got %lld, wanted %lld\n", got, wanted);
        fail_test(file, line, what);
    }
}

void check_contains(const char *file, int line, const char *text, const char *part) {
    if (!strstr(text, part)) {
        fprintf(stderr, "\"%s\" lacks \"%s\"\n", text, part);
        fail_test(file, line, "text");
    }
}

/* One lock for every latch, so that a latch needs no set-up and may die as soon as it is seen. */
static pthread_mutex_t latches = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t some_latch_rose = PTHREAD_COND_INITIALIZER;

int latch_raise(latch *it) {
    pthread_mutex_lock(&latches);
    int count = ++it->count;
    pthread_cond_broadcast(&some_latch_rose);
    pthread_mutex_unlock(&latches);
    return count;
}

void latch_await(latch *it, int count) {
    pthread_mutex_lock(&latches);
    while (it->count < count) {
        pthread_cond_wait(&some_latch_rose, &latches);
    }
    pthread_mutex_unlock(&latches);
}

int latch_count(latch *it) {
    pthread_mutex_lock(&latches);
    int count = it->count;
    pthread_mutex_unlock(&latches);
    return count;
}

void gate_pass(void *it) {
    latch_raise(&((gate *)it)->arrived);
    latch_await(&((gate *)it)->opened, 1);
}

void gate_open(gate *it) { latch_raise(&it->opened); }

int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1000 * MS * now.tv_sec + now.tv_nsec;
}

int status_of_child(void (*body)(void *), void *arg) {
    fflush(NULL);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(SECONDS_PER_TEST);
        body(arg);
        exit(0);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void run(void *it) { ((test *)it)->body(); }

/* An argument picks the tests whose names contain it. */
int main(int argc, char **argv) {
    int passed = 0;
    int failed = 0;
    for (test *it = tests; it < tests + test_count; it++) {
        if (argc > 1 && !strstr(it->name, argv[1])) {
            continue;
        }
        int status = status_of_child(run, it);
        if (status == 0) {
            passed++;
        } else {
            failed++;
            printf("FAILED %s (status %d)\n", it->name, status);
        }
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed > 0 || passed == 0;
}
