/* Preloaded into Ruby, it damages the lens's code just before that becomes executable, to show that the differential
 * test notices. SABOTAGE is "patch_point" or "frame_store". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WATCHED (4 << 20)

static unsigned char *arena, before[WATCHED];
static size_t written;

/* A fired patch point is a new jump, in old code, to a stub that starts with `mov r11d, id`. */
static void skip_patch_points(size_t from, size_t to)
{
    for (size_t at = from; at + 5 <= to; at++) {
        int32_t distance, old;
        memcpy(&distance, arena + at + 1, 4);
        memcpy(&old, before + at, 4);
        size_t stub = at + 5 + distance;
        if (old && arena[at] == 0xe9 && memcmp(arena + at, before + at, 5) && stub + 2 < written &&
            !memcmp(arena + stub, "\x41\xbb", 2))
            memcpy(arena + at, before + at, 5);
    }
}

/* The store of a new Ruby frame's pc, which the stores of its tag and of ec->cfp follow, becomes a no-op. */
static void drop_frame_stores(size_t from, size_t to)
{
    static const char stores[] = "\x4d\x89\x5d\x00\x4d\x89\x5d\x30\x4d\x89\x6c\x24\x10";
    for (unsigned char *at; (at = memmem(arena + from, to - from, stores, sizeof stores - 1));)
        memcpy(at, "\x0f\x1f\x40\x00", 4);
}

int mprotect(void *address, size_t length, int protection)
{
    /* The lens's first executable memory is the start of its arena. ZJIT's own starts with `push rbp`. */
    Dl_info caller;
    int is_lens = dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "zjit_lens.so");
    if (!arena && is_lens && (protection & PROT_EXEC) && *(unsigned char *)address != 0x55)
        arena = address;

    size_t from = (uintptr_t)address - (uintptr_t)arena, to = from + length;
    if (arena && from < WATCHED && to <= WATCHED && (protection & PROT_EXEC)) {
        if (to > written)
            written = to;
        syscall(SYS_mprotect, address, length, PROT_READ | PROT_WRITE);
        (strcmp(getenv("SABOTAGE"), "patch_point") ? drop_frame_stores : skip_patch_points)(from, to);
        memcpy(before + from, address, length);
    }
    return syscall(SYS_mprotect, address, length, protection);
}
