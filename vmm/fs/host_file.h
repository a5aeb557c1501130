/* The host's files. The host reads and writes the guest's buffers in place. */
#ifndef VMM_HOST_FILE_H
#define VMM_HOST_FILE_H

#include "vmm/fs/file.h"

extern const struct file_ops host_file_ops;

/*
 * A descriptor for a regular file or a folder or, with O_PATH, for anything; or -errno. The kernel
 * refuses a link anywhere in `path`, so what is opened is what the caller judged.
 */
int host_file_open(const char *path, int flags, mode_t mode);

/* The result of a host call, as a guest's. The second also closes `fd`. */
long host_result(long result);
long host_closing(int fd, long result);

/* Operations for any file with a host descriptor. */
long host_read(struct thread *thread, struct file *file, const struct transfer *to, off_t offset);
long host_write(struct thread *thread, struct file *file, const struct transfer *from,
                off_t offset);
int host_truncate(struct guest *guest, struct file *file, off_t size);
int host_stat(const struct file *file, struct stat *st);

#endif
