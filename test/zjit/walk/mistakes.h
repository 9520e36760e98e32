/* Client.mistakes: every wrong call that the header promises an answer to. Returns [[expected, got, call]]. */

static struct outcome { int expected, got; const char *call; } outcomes[64];
static int outcome_count;

#define EXPECT(status, call) (outcomes[outcome_count] = (struct outcome){status, call, #call}, outcome_count++)
#define INVALID(call) EXPECT(ZJIT_LENS_INVALID_ARGUMENT, call)
#define ASKEW(pointer) ((void *)((char *)(pointer) + 1))

static struct { zjit_lens_frame frames[8]; zjit_lens_stack stack; zjit_lens_location at; zjit_lens_exit exit; char text[4096]; } m;
static VALUE main_thread, objects[8];

static void *
on_a_foreign_thread(void *unused)
{
    zjit_lens_frame frames[8];
    zjit_lens_stack stack;
    EXPECT(ZJIT_LENS_NOT_RUBY_THREAD, lens->walk(NULL, frames, 8, &stack));
    EXPECT(0, (int)stack.count);
    EXPECT(0, lens->profile_frames(0, 8, objects, NULL));
    EXPECT(ZJIT_LENS_THREAD_RUNNING, lens->walk_thread(main_thread, frames, 8, &stack));
    EXPECT(ZJIT_LENS_NOT_RUBY_THREAD, lens->resolve(m.frames, &m.at, m.text, sizeof m.text));
    EXPECT(ZJIT_LENS_NOT_RUBY_THREAD, lens->resolve_exit(0, &m.exit, m.text, sizeof m.text));
    return NULL;
}

static void *
without_the_gvl(void *unused)
{
    EXPECT(ZJIT_LENS_NEEDS_GVL, lens->resolve(m.frames, &m.at, m.text, sizeof m.text));
    EXPECT(ZJIT_LENS_NEEDS_GVL, lens->resolve_exit(0, &m.exit, m.text, sizeof m.text));
    return NULL;
}

static void
wrong_versions(void)
{
    zjit_lens_get_api_fn *get = (zjit_lens_get_api_fn *)dlsym(RTLD_DEFAULT, "zjit_lens_get_api");
    const zjit_lens_api *api = lens;
    EXPECT(ZJIT_LENS_WRONG_VERSION, get(0, &api));
    EXPECT(ZJIT_LENS_WRONG_VERSION, get(ZJIT_LENS_API_VERSION + 1, &api));
    EXPECT(1, api == NULL);
    INVALID(get(ZJIT_LENS_API_VERSION, NULL));
    INVALID(zjit_lens_find(NULL));
    EXPECT(sizeof *lens, (int)lens->size);
    EXPECT(0, strcmp(lens->status_name(99), "unknown"));
}

static void
wrong_walks(void)
{
    INVALID(lens->describe(NULL));
    INVALID(lens->walk(NULL, NULL, 8, &m.stack));
    INVALID(lens->walk(NULL, m.frames, 8, NULL));
    INVALID(lens->walk(NULL, ASKEW(m.frames), 1, &m.stack));
    INVALID(lens->walk(NULL, m.frames, 8, ASKEW(&m.stack)));
    INVALID(lens->walk(ASKEW(m.text), m.frames, 8, &m.stack));
    INVALID(lens->walk(NULL, m.frames, SIZE_MAX, &m.stack));
    EXPECT(ZJIT_LENS_BUFFER_TOO_SMALL, lens->walk(NULL, m.frames, 0, &m.stack));
    INVALID(lens->walk_thread(main_thread, NULL, 8, &m.stack));
    INVALID(lens->walk_thread(main_thread, m.frames, 8, NULL));
    INVALID(lens->walk_thread(Qnil, m.frames, 8, &m.stack));
    INVALID(lens->walk_thread(Qfalse, m.frames, 8, &m.stack));
    INVALID(lens->walk_thread(INT2FIX(1 << 20), m.frames, 8, &m.stack));
    INVALID(lens->walk_thread(rb_cThread, m.frames, 8, &m.stack));
    INVALID(lens->walk_thread(rb_mutex_new(), m.frames, 8, &m.stack));
    EXPECT(0, lens->profile_frames(0, 8, NULL, NULL));
    EXPECT(0, lens->profile_frames(0, -1, objects, NULL));
    EXPECT(0, lens->profile_frames(0, 8, objects, ASKEW(m.text)));
    INVALID(lens->retain(NULL, 8));
    INVALID(lens->release(NULL));
    INVALID(lens->release(m.frames));
    INVALID(lens->mark(NULL, 8));
}

static void
wrong_resolves(void)
{
    EXPECT(ZJIT_LENS_OK, lens->walk(NULL, m.frames, 8, &m.stack));
    INVALID(lens->resolve(NULL, &m.at, m.text, sizeof m.text));
    INVALID(lens->resolve(m.frames, NULL, m.text, sizeof m.text));
    INVALID(lens->resolve(m.frames, &m.at, NULL, 8));
    INVALID(lens->resolve(&(zjit_lens_frame){0}, &m.at, m.text, sizeof m.text));
    INVALID(lens->resolve(&(zjit_lens_frame){.iseq = rb_cObject}, &m.at, m.text, sizeof m.text));
    INVALID(lens->resolve(&(zjit_lens_frame){.method = Qtrue}, &m.at, m.text, sizeof m.text));
    EXPECT(ZJIT_LENS_BUFFER_TOO_SMALL, lens->resolve(m.frames, &m.at, m.text, sizeof "Client.mistakes"));
    EXPECT(ZJIT_LENS_OK, lens->resolve(m.frames, &m.at, m.text, m.at.label_length + m.at.path_length + 2));
    INVALID(lens->resolve_exit(UINT32_MAX, &m.exit, m.text, sizeof m.text));
    INVALID(lens->resolve_exit(0, NULL, m.text, sizeof m.text));
}

static VALUE
mistakes(VALUE self)
{
    pthread_t foreign;
    VALUE list = rb_ary_new();
    main_thread = rb_thread_current();
    wrong_versions();
    wrong_walks();
    wrong_resolves();
    pthread_create(&foreign, NULL, on_a_foreign_thread, NULL);
    pthread_join(foreign, NULL);
    rb_thread_call_without_gvl(without_the_gvl, NULL, NULL, NULL);
    for (struct outcome *o = outcomes; o < &outcomes[outcome_count]; o++) {
        rb_ary_push(list, rb_ary_new_from_args(3, INT2NUM(o->expected), INT2NUM(o->got), rb_str_new_cstr(o->call)));
    }
    return list;
}
