// Runs queued launches on a team of threads, without the GIL. team.py has the same structures.
// Threads and locks are Python's own, from its stable C interface, so this is the same on every system.

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_SEQ_CST)
#define STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_SEQ_CST)
#define SWAP(word, value) __atomic_exchange_n(&(word), value, __ATOMIC_SEQ_CST)
#define ADD(word, value) __atomic_add_fetch(&(word), value, __ATOMIC_SEQ_CST)
#define OWN_CACHE_LINE __attribute__((aligned(128)))

#ifdef __x86_64__
#define PAUSE __builtin_ia32_pause()
#else
#define PAUSE __asm__ volatile("isb")
#endif

#define SPINS 8000     // some tenths of a millisecond, after which a waiting thread sleeps
#define LEAST_WORK 6000 // numbers read: handing less to another thread takes longer than doing it

typedef struct {
    void *(*new_lock)(void);
    int (*acquire)(void *lock, int wait);
    void (*release)(void *lock);
    size_t (*start_thread)(void (*function)(void *), void *argument);
    Mathematics mathematics;
} Imports;

typedef struct {
    Groups *run;
    long words, across, work;
    long planes, height, line; // `line` work-groups on each of planes x height lines
    long lag;                  // the lines by which it trails the first launch of its chain
    Word arguments[];
} Launch;

typedef struct {
    OWN_CACHE_LINE ulong range;    // its share of the job that nobody has taken: the first unit, and the stop << 32
    OWN_CACHE_LINE long calls;     // counts its jobs or, for thread 0, the jobs that another thread finished
    long is_asleep;
    void *bell;
    struct Team *team;
} Thread;

// A job is some lines of one launch, and a unit is one of its work-groups.
typedef struct Team {
    OWN_CACHE_LINE long unfinished;
    OWN_CACHE_LINE const Launch *launch;
    long top, lines, width;
    OWN_CACHE_LINE Imports imports;
    long is_busy, started;
    Thread threads[MOST_THREADS];
} Team;

static void call(Thread *thread) {
    ADD(thread->calls, 1);
    if (LOAD(thread->is_asleep) && SWAP(thread->is_asleep, 0)) thread->team->imports.release(thread->bell);
}

static void await_call(Thread *thread, const long seen) {
    for (int spins = 0; LOAD(thread->calls) == seen; ++spins) {
        PAUSE;
        if (spins < SPINS) continue;
        STORE(thread->is_asleep, 1);
        // Whoever clears the flag first decides whether the bell rings.
        if (LOAD(thread->calls) == seen || !SWAP(thread->is_asleep, 0)) thread->team->imports.acquire(thread->bell, 1);
    }
}

static void run_units(const Team *team, const Launch *launch, const long top, const long lines, long first,
                      const long stop) {
    for (const long span = lines * launch->line; first < stop;) {
        const long plane = first / span, within = first % span;
        const long count = span - within < stop - first ? span - within : stop - first;
        const long group = (plane * launch->height + top) * launch->line + within;
        launch->run(launch->arguments, &team->imports.mathematics, launch->across, group, count);
        first += count;
    }
}

// Takes units from the front of its own share, which it had in the last job too and so has in cache, and then from the
// back of the others'. It reads the job only while it holds units, so a thread that comes late does no harm.
// True if it finished the job.
static bool work(Team *team, const long own) {
    long done = 0;
    for (long k = 0, width = LOAD(team->width); k < width; ++k) {
        Thread *owner = &team->threads[(own + k) % width];
        for (ulong range = LOAD(owner->range); (uint)range < range >> 32;) {
            const ulong first = (uint)range, stop = range >> 32, count = (stop - first + 2) / 3;
            const ulong rest = k ? range - (count << 32) : range + count, taken = k ? stop - count : first;
            if (!__atomic_compare_exchange_n(&owner->range, &range, rest, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
                continue;
            run_units(team, team->launch, team->top, team->lines, taken, taken + count);
            done += count, range = rest;
        }
    }
    return done && ADD(team->unfinished, -done) == 0;
}

// Windows extends a stack only page by page, and the function that would see to that is in the C library.
__attribute__((noinline)) static void extend_stack(void) {
#ifdef _WIN32
    volatile char pages[16][4096];
    for (int page = 15; page >= 0; --page) pages[page][4095] = pages[page][0] = 0;
#endif
}

static void serve(void *argument) {
    Thread *thread = argument;
    extend_stack();
    for (long seen = 0;;) {
        await_call(thread, seen);
        seen = LOAD(thread->calls);
        if (work(thread->team, thread - thread->team->threads)) call(thread->team->threads);
    }
}

// How many threads there are, after trying to have `wanted`. Thread 0 is the caller.
static long muster(Team *team, const long wanted) {
    for (; team->started < wanted; ++team->started) {
        Thread *thread = &team->threads[team->started];
        thread->team = team;
        if (!thread->bell && (thread->bell = team->imports.new_lock())) team->imports.acquire(thread->bell, 1);
        if (!thread->bell || (team->started && (int)team->imports.start_thread(serve, thread) == -1)) break;
    }
    return team->started < wanted ? team->started : wanted;
}

static void run_job(Team *team, const Launch *launch, const long top, const long lines, const long threads) {
    const long units = launch->planes * lines * launch->line, worthwhile = units * launch->work / LEAST_WORK;
    long width = threads < units ? threads : units;
    width = worthwhile < width ? worthwhile : width;
    if (width < 2 || units >> 32 || (width = muster(team, width)) < 2)
        return run_units(team, launch, top, lines, 0, units);
    team->launch = launch, team->top = top, team->lines = lines;
    const long seen = LOAD(team->threads[0].calls);
    STORE(team->unfinished, units);
    STORE(team->width, width);
    for (long t = 0; t < width; ++t) STORE(team->threads[t].range, units * t / width | units * (t + 1) / width << 32);
    for (long t = 1; t < width; ++t) call(&team->threads[t]);
    if (!work(team, 0)) await_call(&team->threads[0], seen);
}

// Runs a chain of launches, `band` lines at a time, so that each finds the results of the last still in cache.
// A caller that finds the team busy works alone.
EXPORT void run(Team *team, const Word *chain, const long words, const long extent, const long band, long threads) {
    extend_stack();
    if (threads > 1 && SWAP(team->is_busy, 1)) threads = 1;
    for (long front = 0; front < extent; front += band)
        for (const Word *next = chain; next < chain + words; next += ((const Launch *)next)->words) {
            const Launch *launch = (const Launch *)next;
            const long from = front - launch->lag, top = from > 0 ? from : 0;
            const long bottom = from + band < launch->height ? from + band : launch->height;
            if (top < bottom) run_job(team, launch, top, bottom - top, threads);
        }
    if (threads > 1) STORE(team->is_busy, 0);
}

// Threads never end, so a team lasts as long as the process.
EXPORT Team *new_team(void *(*zeroed)(size_t count, size_t size), const Imports *imports) {
    char *bytes = zeroed(1, sizeof(Team) + _Alignof(Team));
    Team *team = (Team *)(bytes + -(ulong)bytes % _Alignof(Team));
    if (bytes) team->imports = *imports;
    return bytes ? team : 0;
}
