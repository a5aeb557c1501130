/* opener LIBRARY [cut]: opens, uses and closes a shared object twice, or cuts it short while
 * mapped. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int round = 0; argc > 1 && round < 2; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);

        if (!library) {
            fprintf(stderr, "%s\n", dlerror());
            return 3;
        }

        double (*sum)(int) = (double (*)(int))dlsym(library, "plugin_sum");
        int (*far)(void) = (int (*)(void))dlsym(library, "plugin_far");

        printf("%a\n", sum(30));
        if (fflush(stdout) || (argc > 2 && ftruncate(open(argv[1], O_WRONLY), 4096)))
            return 4;
        printf("%d\n", far());
        dlclose(library);
    }
    return 0;
}
