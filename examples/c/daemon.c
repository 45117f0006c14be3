/* A daemon whose event loop never blocks. Each line of input is a number, and the answer is how
 * many primes lie below it. Requests run on a pool, and overload is answered with "busy". On
 * SIGTERM the daemon gives its work a second to finish, and saves the rest in a form that it can
 * read again.
 *
 *     cc -D_GNU_SOURCE daemon.c $(pkg-config --cflags --libs corepool) && ./a.out unfinished.txt
 */
#include <corepool.h>

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define GRACE_NS INT64_C(1000000000)

typedef struct {
    uint64_t limit;
    uint64_t primes;
} request;

static void die(const char *message) {
    fprintf(stderr, "daemon: %s\n", message);
    exit(1);
}

static void check(corepool_status status) {
    if (status != COREPOOL_OK) {
        die(corepool_last_error());
    }
}

static int count_primes(void *arg, void **result) {
    (void)result;
    request *it = arg;
    for (uint64_t n = 2; n < it->limit; n++) {
        if (corepool_interrupted()) {
            return ECANCELED;
        }
        uint64_t divisor = 2;
        while (divisor <= n / divisor && n % divisor != 0) {
            divisor++;
        }
        it->primes += divisor > n / divisor;
    }
    return 0;
}

/* The request rides on its future, and is freed when that comes out of the completion queue. */
static void offload(corepool_pool *pool, corepool_completions *done, const char *line) {
    char *end;
    errno = 0;
    uint64_t limit = strtoull(line, &end, 10);
    if (line[0] < '0' || line[0] > '9' || *end != '\0' || errno) {
        printf("%s: not a number\n", line);
        return;
    }
    request *it = calloc(1, sizeof *it);
    if (!it) {
        die("out of memory");
    }
    it->limit = limit;

    corepool_options options;
    corepool_options_init(&options, sizeof options);
    options.user_data = it;
    corepool_future *future;
    if (corepool_submit_with(pool, count_primes, it, &options, &future) == COREPOOL_OK) {
        check(corepool_completions_add(done, future));
    } else {
        printf("%" PRIu64 ": busy\n", limit);
        free(it); /* A refused argument is still ours. */
    }
}

/* Reads what has arrived, and says whether the input is still open. Long lines are cut. */
static bool read_requests(corepool_pool *pool, corepool_completions *done) {
    static char line[64];
    static size_t length;
    char input[4096];
    ssize_t count = read(STDIN_FILENO, input, sizeof input);
    for (ssize_t at = 0; at < count; at++) {
        if (input[at] == '\n') {
            line[length] = '\0';
            length = 0;
            offload(pool, done, line);
        } else if (length < sizeof line - 1) {
            line[length++] = input[at];
        }
    }
    return count > 0;
}

static void save(FILE *unfinished, const request *it) {
    fprintf(unfinished, "%" PRIu64 "\n", it->limit);
}

static void answer(corepool_completions *done, FILE *unfinished) {
    corepool_future *future;
    while (corepool_completions_take(done, 0, &future) == COREPOOL_OK) {
        request *it = corepool_future_user_data(future);
        corepool_status outcome = corepool_future_get(future, 0, NULL);
        if (outcome == COREPOOL_OK) {
            printf("%" PRIu64 ": %" PRIu64 "\n", it->limit, it->primes);
        } else if (outcome != COREPOOL_HANDED_BACK) {
            save(unfinished, it); /* It was interrupted at the deadline. */
        }
        corepool_future_free(future);
        free(it);
    }
}

static void close_and_save(corepool_pool *pool, FILE *unfinished) {
    corepool_unstarted *unstarted;
    corepool_status status = corepool_close(pool, GRACE_NS, &unstarted);
    size_t count = corepool_unstarted_count(unstarted);
    for (size_t index = 0; index < count; index++) {
        save(unfinished, corepool_unstarted_get(unstarted, index)->arg);
    }
    corepool_unstarted_free(unstarted);
    printf("closing: %zu never ran\n", count);
    if (status == COREPOOL_TIMEOUT) {
        /* The running tasks have been interrupted, and ours stop promptly. */
        status = corepool_await_termination(pool, COREPOOL_FOREVER);
    }
    check(status);
}

int main(int argc, char **argv) {
    FILE *unfinished = argc == 2 ? fopen(argv[1], "a") : NULL;
    if (!unfinished) {
        die("give a writable file, for the requests that are unfinished at SIGTERM");
    }
    setvbuf(stdout, NULL, _IOLBF, 0);

    corepool_config config;
    corepool_config_init(&config, sizeof config);
    config.max_workers = 2;
    config.queue_capacity = 4;
    corepool_pool *pool;
    corepool_completions *done;
    check(corepool_new(&config, &pool));
    check(corepool_completions_new(pool, &done));

    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    enum { INPUT, SIGNAL, DONE, SOURCES };
    struct pollfd sources[SOURCES] = {
        {STDIN_FILENO, POLLIN, 0}, {signalfd(-1, &stop, 0), POLLIN, 0}, {-1, POLLIN, 0}};
    check(corepool_completions_fd(done, &sources[DONE].fd));
    while (!sources[SIGNAL].revents &&
           (sources[INPUT].fd >= 0 || corepool_completions_outstanding(done) > 0)) {
        if (poll(sources, SOURCES, -1) < 0 && errno != EINTR) {
            die("poll failed");
        }
        if (sources[INPUT].revents && !read_requests(pool, done)) {
            sources[INPUT].fd = -1;
        }
        answer(done, unfinished);
    }

    close_and_save(pool, unfinished);
    answer(done, unfinished);
    corepool_completions_free(done);
    corepool_free(pool);
    return fclose(unfinished) != 0;
}
