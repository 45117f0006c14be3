/* Hashes every file under a folder, showing growth, back-pressure and a graceful shutdown.
 *
 *     cc -D_GNU_SOURCE hash_folder.c $(pkg-config --cflags --libs corepool) && ./a.out FOLDER
 */
#include <corepool.h>

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN = 5, OPEN_FOLDERS = 16 };
#define SECOND INT64_C(1000000000)

static corepool_pool *pool;
static corepool_completions *done;
static int files;

typedef struct {
    uint64_t hash;
    char path[];
} job;

static void check(corepool_status status) {
    if (status != COREPOOL_OK) {
        fprintf(stderr, "hash_folder: %s\n", corepool_last_error());
        exit(1);
    }
}

/* FNV-1a. */
static int hash_file(void *arg, void **result) {
    (void)result;
    job *it = arg;
    FILE *file = fopen(it->path, "rb");
    if (!file) {
        return errno;
    }
    it->hash = UINT64_C(0xcbf29ce484222325);
    for (int byte; (byte = getc_unlocked(file)) != EOF;) {
        it->hash = (it->hash ^ (uint64_t)byte) * UINT64_C(0x100000001b3);
    }
    int code = ferror(file) ? errno : 0;
    fclose(file);
    return code;
}

/* Leaves out hidden entries, links and build output. */
static int submit_file(const char *path, const struct stat *info, int kind, struct FTW *place) {
    const char *name = path + place->base;
    if (place->level > 0 && (name[0] == '.' || !strcmp(name, "target") || !strcmp(name, "build"))) {
        return FTW_SKIP_SUBTREE;
    }
    if (kind != FTW_F || !S_ISREG(info->st_mode)) {
        return FTW_CONTINUE;
    }
    job *it = malloc(sizeof *it + strlen(path) + 1);
    if (!it) {
        return FTW_STOP;
    }
    strcpy(it->path, path);

    corepool_options options;
    corepool_options_init(&options, sizeof options);
    options.user_data = it;
    corepool_future *future;
    check(corepool_submit_with(pool, hash_file, it, &options, &future));
    check(corepool_completions_add(done, future));
    files++;
    return FTW_CONTINUE;
}

static int wait_for_room(void *waits, const corepool_task_info *task, corepool_cause cause) {
    (void)task, (void)cause;
    ++*(int *)waits;
    return COREPOOL_REJECTION_BLOCK;
}

static void print_hashes(void) {
    for (int index = 0; index < files; index++) {
        corepool_future *future;
        check(corepool_completions_take(done, COREPOOL_FOREVER, &future));
        job *it = corepool_future_user_data(future);
        if (corepool_future_get(future, 0, NULL) != COREPOOL_OK) {
            int code = corepool_future_error_code(future);
            fprintf(stderr, "%s: %s\n", it->path, code ? strerror(code) : corepool_last_error());
        } else if (index < SHOWN) {
            printf("%016" PRIx64 "  %s\n", it->hash, it->path);
        }
        corepool_future_free(future);
        free(it);
    }
}

int main(int argc, char **argv) {
    const char *folder = argc > 1 ? argv[1] : ".";

    /* A full queue first adds workers, up to four, and then makes the submitter wait. */
    int waits = 0;
    corepool_config config;
    corepool_config_init(&config, sizeof config);
    config.name = "hash";
    config.core_workers = 1;
    config.max_workers = 4;
    config.queue_capacity = 4;
    config.rejection_callback = wait_for_room;
    config.context = &waits;
    check(corepool_new(&config, &pool));
    check(corepool_completions_new(pool, &done));

    if (nftw(folder, submit_file, OPEN_FOLDERS, FTW_PHYS | FTW_ACTIONRETVAL) != 0) {
        perror(folder);
        return 1;
    }

    /* Lets what is queued finish. Whatever has not started by the deadline comes back. */
    corepool_unstarted *unstarted;
    bool terminated = corepool_close(pool, 60 * SECOND, &unstarted) == COREPOOL_OK;
    print_hashes();

    corepool_stats stats;
    check(corepool_get_stats(pool, &stats, sizeof stats));
    printf("tasks:         %" PRIu64 " of %d files\n", stats.succeeded, files);
    printf("growth:        %" PRIu64 " of at most 4 workers\n", stats.largest);
    printf("back-pressure: the submitter found no room %d times\n", waits);
    printf("shutdown:      %s, %zu tasks handed back\n", terminated ? "Terminated" : "Stop",
           corepool_unstarted_count(unstarted));

    corepool_unstarted_free(unstarted);
    corepool_completions_free(done);
    corepool_free(pool);
    return 0;
}
