#include "peers.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

document document_new(const char *text) {
    document it = {"/tmp/corepool-XXXXXX"};
    int file = mkstemp(it.path);
    CHECK(file >= 0 && dprintf(file, "%s", text) >= 0 && close(file) == 0);
    return it;
}

void document_save(const document *it, const char *text) {
    document next = document_new(text);
    CHECK(rename(next.path, it->path) == 0);
}

static struct sockaddr_in loopback(long port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* Reads a head, and as long a body as that announces. */
static void read_message(int connection, char *into, size_t room) {
    for (size_t filled = 0;;) {
        ssize_t got = read(connection, into + filled, room - 1 - filled);
        CHECK(got > 0);
        filled += (size_t)got;
        into[filled] = '\0';
        const char *body = strstr(into, "\r\n\r\n");
        const char *length = strcasestr(into, "content-length:");
        if (body && strlen(body + 4) >= (length ? strtoul(strchr(length, ':') + 1, NULL, 10) : 0)) {
            return;
        }
    }
}

static void *answer(void *arg) {
    peer *it = arg;
    int connection = accept(it->socket, NULL, NULL);
    CHECK(connection >= 0);
    read_message(connection, it->request, sizeof it->request);
    dprintf(connection, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
            strlen(it->reply), it->reply);
    close(connection);
    return NULL;
}

void peer_start(peer *it, const char *reply) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    it->reply = reply;
    it->socket = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(it->socket, (struct sockaddr *)&address, size) == 0 && listen(it->socket, 8) == 0);
    CHECK(getsockname(it->socket, (struct sockaddr *)&address, &size) == 0);
    snprintf(it->address, sizeof it->address, "127.0.0.1:%d", ntohs(address.sin_port));
    CHECK(pthread_create(&it->thread, NULL, answer, it) == 0);
}

const char *peer_request(peer *it) {
    CHECK(pthread_join(it->thread, NULL) == 0);
    return it->request;
}

const char *http_get(const char *url, const char *path) {
    static char response[1 << 18];
    struct sockaddr_in address = loopback(strtol(strrchr(url, ':') + 1, NULL, 10));
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(connection, (struct sockaddr *)&address, sizeof address) == 0);
    dprintf(connection, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path);
    read_message(connection, response, sizeof response);
    close(connection);
    return response;
}
