#include "vmm/fs/played.h"

#include <stdlib.h>
#include <string.h>

#include "vmm/fs/devices.h"
#include "vmm/task/guest.h"

#define DESCRIPTORS "/proc/self/fd"

#define FOLDER (S_IFDIR | 0555)
#define LINK   (S_IFLNK | 0777)
#define DEVICE (S_IFCHR | 0666)
#define TEXT   (S_IFREG | 0444)

static const struct played {
    const char *path;
    enum area area;
    mode_t mode;
    const char *target;
    const struct file_ops *device;
    text_printer *print;
} played[] = {
    {"/", AREA_WAY, .mode = FOLDER},
    {"/dev", AREA_WAY, .mode = FOLDER},
    {"/dev/null", AREA_DEVICE, DEVICE, .device = &null_ops},
    {"/dev/zero", AREA_DEVICE, DEVICE, .device = &zero_ops},
    {"/dev/random", AREA_DEVICE, DEVICE, .device = &random_ops},
    {"/dev/urandom", AREA_DEVICE, DEVICE, .device = &random_ops},
    {"/dev/stdin", AREA_WAY, LINK, .target = "/proc/self/fd/0"},
    {"/dev/stdout", AREA_WAY, LINK, .target = "/proc/self/fd/1"},
    {"/dev/stderr", AREA_WAY, LINK, .target = "/proc/self/fd/2"},
    {"/dev/fd", AREA_WAY, LINK, .target = "/proc/self/fd"},
    {"/proc", AREA_WAY, .mode = FOLDER},
    {"/proc/self", AREA_WAY, .mode = FOLDER},
    {"/proc/self/fd", AREA_WAY, .mode = FOLDER},
    {"/proc/self/exe", AREA_PROGRAM, .mode = LINK},
    {"/proc/self/maps", AREA_TEXT, TEXT, .print = text_of_maps},
    {"/proc/self/stat", AREA_TEXT, TEXT, .print = text_of_stat},
    {"/sys/devices/system/cpu/online", AREA_TEXT, TEXT, .print = text_of_cpus},
    {"/sys/devices/system/cpu/possible", AREA_TEXT, TEXT, .print = text_of_cpus},
    {"/sys/devices/system/cpu/present", AREA_TEXT, TEXT, .print = text_of_cpus},
};

static ino_t inode_at(size_t index)
{
    return UINT32_MAX - index;
}

static void play(struct place *place, enum area area, mode_t mode, const char *target)
{
    place->area = area;
    place->exists = true;
    place->stat = (struct stat){.st_mode = mode, .st_nlink = 1, .st_blksize = PAGE};
    if (target)
        place->stat.st_size = snprintf(place->target, sizeof(place->target), "%s", target);
}

/* The number that is a name in `folder`, or -1. */
static int number_in(const char *path, const char *folder)
{
    const char *name = basename(path);
    size_t digits = strspn(name, "0123456789");

    return path_is_child(path, folder) && digits < sizeof("999999999") && !name[digits]
               ? (int)strtol(name, NULL, 10)
               : -1;
}

bool played_look(const struct process *process, struct place *place)
{
    const char *path = place->walk.path;

    for (const struct played *row = played; row < played + COUNT_OF(played); row++) {
        if (strcmp(path, row->path) == 0) {
            play(place, row->area, row->mode,
                 row->area == AREA_PROGRAM ? process->program_path : row->target);
            place->stat.st_ino = inode_at((size_t)(row - played));
            place->device = row->device;
            place->print = row->print;
            return true;
        }
    }
    if (number_in(path, "/proc") == process->pid) {
        play(place, AREA_WAY, LINK, "self");
    } else if ((place->file = file_get_any(process, number_in(path, DESCRIPTORS)))) {
        play(place, AREA_DESCRIPTOR, LINK, place->file->path);
        if (!place->file->path)
            snprintf(place->target, sizeof(place->target), "%s:[%ju]",
                     S_ISSOCK(place->file->mode) ? "socket" : "pipe",
                     (uintmax_t)place->file->inode);
    }
    return place->exists;
}

bool played_is_folder(const char *path)
{
    return strcmp(path, "/dev") == 0 || path_is_within(path, "/proc");
}

/* A listing goes through the table, and then through the descriptors. */
long played_list(struct thread *thread, struct file *file, struct listing *listing)
{
    size_t end = COUNT_OF(played) + (strcmp(file->path, DESCRIPTORS) ? 0 : DESCRIPTORS_MAX);
    char number[sizeof("-2147483648")];

    for (size_t i = 0; i < end; i++) {
        int fd = (int)i - (int)COUNT_OF(played);

        if (fd < 0 && path_is_child(played[i].path, file->path)) {
            listing_add(listing, file, (off_t)i, strrchr(played[i].path, '/') + 1, inode_at(i),
                        played[i].mode);
        } else if (file_get_any(thread->process, fd)) {
            snprintf(number, sizeof(number), "%d", fd);
            listing_add(listing, file, (off_t)i, number, inode_at(i), LINK);
        }
    }
    return listing_end(listing, file);
}
