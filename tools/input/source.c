#include "tools/input/source.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "tools/cli/cli.h"
#include "tools/output/outfile.h"
#include "vcpu/scrub.h"

static bool cannot_read(const struct source *source, const char *cause)
{
    cli_error("cannot read %s: %s", source->name, cause);
    return false;
}

bool source_open(struct source *source, const char *path, const char *role)
{
    bool piped = strcmp(path, "-") == 0;

    *source = (struct source){.name = piped ? "standard input" : path,
                              .file = piped ? stdin : fopen(path, "re")};
    return source->file ? outfile_spare(path, role) : cannot_read(source, strerror(errno));
}

bool source_open_bytes(struct source *source, const char *name, const void *bytes, size_t size)
{
    *source = (struct source){.name = name, .file = fmemopen((void *)bytes, size, "r")};
    return source->file || cannot_read(source, strerror(errno));
}

void source_close(struct source *source)
{
    if (source->wide)
        iconv_close(source->decoder);
    if (source->file && source->file != stdin)
        fclose(source->file);
}

/* Without a byte-order mark, UTF-16 shows in the zero half of its first character. */
static bool start(struct source *source)
{
    const unsigned char *raw = (const unsigned char *)source->raw;
    bool little = (raw[0] == 0xff && raw[1] == 0xfe) || (raw[0] && !raw[1]);
    bool big = (raw[0] == 0xfe && raw[1] == 0xff) || (!raw[0] && raw[1]);

    source->started = true;
    if (source->raw_size < 2 || !(little || big))
        return true;
    source->decoder = iconv_open("UTF-8", little ? "UTF-16LE" : "UTF-16BE");
    source->wide = (intptr_t)source->decoder != -1;
    return source->wide || cannot_read(source, "the C library cannot convert UTF-16");
}

int source_refill(struct source *source)
{
    char *in = source->raw, *out = source->text;
    size_t room = sizeof(source->text);
    bool first = !source->started;

    source->raw_size +=
        fread(in + source->raw_size, 1, sizeof(source->raw) - source->raw_size, source->file);
    if ((ferror(source->file) && !cannot_read(source, strerror(errno))) ||
        (first && !start(source)))
        return SOURCE_FAILED;
    if (!source->raw_size)
        return SOURCE_END;
    if (source->wide) {
        /* It stops at a character that is split or bad, which then comes first next time. */
        iconv(source->decoder, &in, &source->raw_size, &out, &room);
        memmove(source->raw, in, source->raw_size);
    } else {
        out = mempcpy(out, in, source->raw_size);
        source->raw_size = 0;
    }
    if (out == source->text) {
        cannot_read(source, "it starts as UTF-16, but a character is damaged or cut short");
        return SOURCE_FAILED;
    }
    source->next = 1;
    source->end = (size_t)(out - source->text);
    return (unsigned char)source->text[0];
}

struct feed {
    struct source *source;
    int last; /* from source_byte() */
};

static size_t feed_json(void *buffer, size_t size, void *arg)
{
    struct feed *feed = arg;
    size_t count = 0;

    while (count < size && feed->last >= 0 && (feed->last = source_byte(feed->source)) >= 0)
        ((char *)buffer)[count++] = (char)feed->last;
    return count;
}

json_t *source_json(struct source *source, const char *remedy)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    struct feed feed = {source, source_byte(source)};
    json_error_t error;

    source->next = source->end >= mark && !memcmp(source->text, BYTE_ORDER_MARK, mark) ? mark : 0;

    json_t *json = json_load_callback(feed_json, &feed, JSON_REJECT_DUPLICATES, &error);

    if (feed.last == SOURCE_FAILED) {
        json_decref(json);
        return NULL;
    }
    if (!json)
        cli_error("%s: line %d: this is not whole JSON (%s); %s", source->name, error.line,
                  scrub(error.text), remedy);
    return json;
}
