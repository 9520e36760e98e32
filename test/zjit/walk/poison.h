/*
 * Fills the unused VM stack with values that fault when followed, so that a frame field that nobody writes cannot
 * pass for a good one. The layouts are stated here a second time on purpose: the test owes nothing to the walker's.
 */
struct control_frame { uintptr_t pc, sp, iseq, self, *ep, block_code, jit_return; };
struct context { uintptr_t *stack; size_t words; struct control_frame *cfp; };
struct vm_view { struct context *ec; struct control_frame *cfp; };

extern _Bool rb_yjit_enabled_p __attribute__((weak));

static const uintptr_t WILD = 0x7eadbeef0000dea0;
/* On the value stack it must look like an Integer, since the GC may scan a slot that JIT code has yet to fill. */
static const uintptr_t WILD_INTEGER = 0x7eadbeef0000dea1;

static inline struct context *
context_of(uintptr_t thread)
{
    return ((struct context **)thread)[6];
}

static inline uintptr_t
top_frame(uintptr_t thread)
{
    return (uintptr_t)context_of(thread)->cfp;
}

/* To be called from a C method, whose sp is up to date. */
static inline void
poison_all(uintptr_t thread)
{
    struct control_frame *top = context_of(thread)->cfp;
    uintptr_t *first = (uintptr_t *)top->sp, *end = (uintptr_t *)top;
    for (uintptr_t *word = first; word < end; word++) *word = word - first < end - word ? WILD_INTEGER : WILD;
}

/* To be called after every instruction: poisons each frame, and its environment, as soon as it is popped. */
static inline void
poison_unused(struct vm_view *last, uintptr_t thread)
{
    struct context *ec = context_of(thread);
    /* Only a continuation pops several frames at once, and it has already reused their environments. */
    struct control_frame *popped = last->ec == ec && last->cfp + 1 == ec->cfp ? last->cfp : NULL;
    *last = (struct vm_view){ec, ec->cfp};
    if (!popped) return;
    if (popped->ep > ec->stack && popped->ep < (uintptr_t *)popped) popped->ep[-2] = popped->ep[-1] = popped->ep[0] = WILD_INTEGER;
    /* YJIT reads its return address after the pop. */
    uintptr_t tag = &rb_yjit_enabled_p && rb_yjit_enabled_p ? popped->jit_return : WILD;
    *popped = (struct control_frame){WILD, WILD, WILD, WILD, (uintptr_t *)WILD, WILD, tag};
}
