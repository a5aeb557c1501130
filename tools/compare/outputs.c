#include "tools/compare/outputs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vcpu/scrub.h"

#define HEAD_SIZE   8192
#define EXCERPT_MAX 100
#define FNV_PRIME   0x100000001b3U

size_t record_head_size(const struct stream_record *stream)
{
    return !stream->head ? 0 : stream->size < HEAD_SIZE ? stream->size : HEAD_SIZE;
}

void record_add(struct guest_record *record, int stream, const void *bytes, size_t size)
{
    struct stream_record *to = &record->streams[stream - 1];
    uint64_t hash = to->hash;
    size_t last = size < TAIL_SIZE ? size : TAIL_SIZE;

    if (!to->size && !to->head)
        to->head = malloc(HEAD_SIZE);
    if (to->head && to->size < HEAD_SIZE)
        memcpy(to->head + to->size, bytes,
               size < HEAD_SIZE - to->size ? size : HEAD_SIZE - to->size);
    memmove(to->tail, to->tail + last, TAIL_SIZE - last);
    memcpy(to->tail + TAIL_SIZE - last, (const char *)bytes + size - last, last);
    /* Each step can be undone, so a change to any one byte changes the hash. */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * FNV_PRIME;
    to->hash = hash;
    to->size += size;
}

const char *record_last_line(const struct stream_record *stream, char line[TAIL_SIZE + 1])
{
    size_t end = TAIL_SIZE, start;

    while (end && stream->tail[end - 1] == '\n')
        end--;
    for (start = end; start && stream->tail[start - 1] && stream->tail[start - 1] != '\n';)
        start--;
    *(char *)mempcpy(line, stream->tail + start, end - start) = '\0';
    return scrub(line);
}

void record_clear(struct guest_record *record)
{
    free(record->streams[0].head);
    free(record->streams[1].head);
    *record = (struct guest_record){0};
}

static void excerpt(const struct stream_record *stream, size_t start, char text[EXCERPT_MAX + 1])
{
    size_t length = 0;

    for (; length < EXCERPT_MAX && start + length < record_head_size(stream); length++) {
        text[length] = stream->head[start + length];
        if (text[length] == '\n')
            break;
        if (!text[length])
            text[length] = '?';
    }
    text[length] = '\0';
    scrub(text);
}

static void describe(const struct stream_record *a, const struct stream_record *b, const char *name,
                     char difference[DIFFERENCE_MAX])
{
    char first[EXCERPT_MAX + 1], second[EXCERPT_MAX + 1];
    size_t at = 0, start = 0, line = 1;

    for (; at < record_head_size(a) && at < record_head_size(b) && a->head[at] == b->head[at];
         at++) {
        if (a->head[at] == '\n') {
            start = at + 1;
            line++;
        }
    }
    if (at - start > EXCERPT_MAX / 2)
        start = at - EXCERPT_MAX / 2;
    excerpt(a, start, first);
    excerpt(b, start, second);
    if (strcmp(first, second) != 0)
        snprintf(difference, DIFFERENCE_MAX, "line %zu of its standard %s was '%s', and then '%s'",
                 line, name, first, second);
    else
        snprintf(difference, DIFFERENCE_MAX,
                 "its standard %s had %" PRIu64 " bytes, and then %" PRIu64
                 ", which agree for at least the first %zu",
                 name, a->size, b->size, at);
}

bool records_differ(const struct guest_record *reference, const struct guest_record *record,
                    bool status_only, char difference[DIFFERENCE_MAX])
{
    static const char *const names[] = {"output", "error"};

    if (reference->exit_code != record->exit_code) {
        snprintf(difference, DIFFERENCE_MAX, "its status was %d, and then %d", reference->exit_code,
                 record->exit_code);
        return true;
    }
    for (size_t i = 0; i < 2 && !status_only; i++) {
        const struct stream_record *a = &reference->streams[i], *b = &record->streams[i];

        if (a->size != b->size || a->hash != b->hash) {
            describe(a, b, names[i], difference);
            return true;
        }
    }
    return false;
}
