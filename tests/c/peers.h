/* What a supervisor under test talks to: a file, and HTTP on loopback. */
#ifndef PEERS_H
#define PEERS_H

#include "harness.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A file that has no extension. Saving replaces it in one step. */
typedef struct {
    char path[64];
} document;

document document_new(const char *text);
void document_save(const document *it, const char *text);

/* A server that answers one request with `reply`. It keeps its port until the test ends. */
typedef struct {
    const char *reply;
    char address[32];
    char request[4096];
    int socket;
    pthread_t thread;
} peer;

void peer_start(peer *it, const char *reply);
/* Waits for the request, and gives its head and body. */
const char *peer_request(peer *it);

/* The whole response, which lasts until the next call. */
const char *http_get(const char *url, const char *path);

#ifdef __cplusplus
}
#endif

#endif
