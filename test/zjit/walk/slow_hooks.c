/* Preloaded, it holds up threads named "slow" before Ruby runs their event hooks, as the kernel's scheduler can. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int
pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    int (*original)(pthread_rwlock_t *) = dlsym(RTLD_NEXT, "pthread_rwlock_rdlock");
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (!strcmp(name, "slow")) usleep(40000);
    return original(lock);
}
