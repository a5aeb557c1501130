#include "tools/input/text.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "tools/cli/cli.h"
#include "tools/output/outfile.h"
#include "vcpu/scrub.h"

static bool cannot_read(const struct text_file *file, const char *cause)
{
    cli_error("cannot read %s: %s", file->name, cause);
    return false;
}

bool text_open(struct text_file *file, const char *path, const char *role)
{
    bool piped = strcmp(path, "-") == 0;

    *file = (struct text_file){.name = piped ? "standard input" : path,
                               .stream = piped ? stdin : fopen(path, "re")};
    return file->stream ? outfile_spare(path, role) : cannot_read(file, strerror(errno));
}

bool text_open_bytes(struct text_file *file, const char *name, const void *bytes, size_t size)
{
    *file = (struct text_file){.name = name, .stream = fmemopen((void *)bytes, size, "r")};
    return file->stream || cannot_read(file, strerror(errno));
}

void text_close(struct text_file *file)
{
    if (file->wide)
        iconv_close(file->decoder);
    if (file->stream && file->stream != stdin)
        fclose(file->stream);
}

/* Without a byte-order mark, UTF-16 shows in the zero half of its first character. */
static bool start(struct text_file *file)
{
    const unsigned char *raw = (const unsigned char *)file->raw;
    bool little = (raw[0] == 0xff && raw[1] == 0xfe) || (raw[0] && !raw[1]);
    bool big = (raw[0] == 0xfe && raw[1] == 0xff) || (!raw[0] && raw[1]);

    file->started = true;
    if (file->raw_size < 2 || !(little || big))
        return true;
    file->decoder = iconv_open("UTF-8", little ? "UTF-16LE" : "UTF-16BE");
    file->wide = (intptr_t)file->decoder != -1;
    return file->wide || cannot_read(file, "the C library cannot convert UTF-16");
}

int text_refill(struct text_file *file)
{
    char *in = file->raw, *out = file->text;
    size_t room = sizeof(file->text);
    bool first = !file->started;

    file->raw_size +=
        fread(in + file->raw_size, 1, sizeof(file->raw) - file->raw_size, file->stream);
    if ((ferror(file->stream) && !cannot_read(file, strerror(errno))) || (first && !start(file)))
        return TEXT_FAILED;
    if (!file->raw_size)
        return TEXT_END;
    if (file->wide) {
        /* It stops at a character that is split or bad, which then comes first next time. */
        iconv(file->decoder, &in, &file->raw_size, &out, &room);
        memmove(file->raw, in, file->raw_size);
    } else {
        out = mempcpy(out, in, file->raw_size);
        file->raw_size = 0;
    }
    if (out == file->text) {
        cannot_read(file, "it starts as UTF-16, but a character is damaged or cut short");
        return TEXT_FAILED;
    }
    file->next = 1;
    file->end = (size_t)(out - file->text);
    return (unsigned char)file->text[0];
}

struct feed {
    struct text_file *file;
    int last; /* from text_byte() */
};

static size_t feed_json(void *buffer, size_t size, void *arg)
{
    struct feed *feed = arg;
    size_t count = 0;

    while (count < size && feed->last >= 0 && (feed->last = text_byte(feed->file)) >= 0)
        ((char *)buffer)[count++] = (char)feed->last;
    return count;
}

json_t *text_json(struct text_file *file, const char *remedy)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    struct feed feed = {file, text_byte(file)};
    json_error_t error;

    file->next = file->end >= mark && !memcmp(file->text, BYTE_ORDER_MARK, mark) ? mark : 0;

    json_t *json = json_load_callback(feed_json, &feed, JSON_REJECT_DUPLICATES, &error);

    if (feed.last == TEXT_FAILED) {
        json_decref(json);
        return NULL;
    }
    if (!json)
        cli_error("%s: line %d: this is not whole JSON (%s); %s", file->name, error.line,
                  scrub(error.text), remedy);
    return json;
}
