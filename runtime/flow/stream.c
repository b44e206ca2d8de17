/* The loop that moves items through a stream's plain steps, and the calls that end a stream. */
#include "flow/stream.h"

#include "sched/wait.h"

/* Between looks at turns, cancellation and the deadline: as many items as take about this long. */
#define QUICK_STRETCH MICROSECONDS(10)
#define LONGEST_STRETCH 64

/* For how many items an expired deadline still counts as "at once". */
#define GRACE 1024

struct step {
    tine_mapper *map; /* NULL for the other two */
    bool (*keep)(const void *, void *);
    void *ctx;
    void *out;       /* of a map */
    tine_drop *drop; /* of a filter */
    size_t left;     /* of a take */
};

void *tine__stream_new(size_t head_size, const struct source_kind *kind, size_t item_size,
                       tine_drop *drop) {
    head_size = round_up(head_size, alignof(max_align_t));
    tine_stream *stream = item_size < PTRDIFF_MAX / 4 ? allocate(head_size + item_size) : NULL;
    if (!stream) return NULL;
    memset(stream, 0, head_size);
    stream->kind = kind;
    stream->slot = (char *)stream + head_size;
    stream->source_size = stream->item_size = item_size;
    stream->source_drop = stream->drop = drop;
    return stream;
}

tine_stream *tine_stream_failed(int error) {
    tine_stream *stream = tine__stream_new(sizeof *stream, NULL, 0, NULL);
    if (!stream) return NULL;
    stream->is_untyped = true;
    stream->outcome = error < 0 ? error : -EINVAL;
    return stream;
}

tine_stream *tine__stream_refuse(tine_stream *stream) {
    if (!stream) return NULL;
    tine_stream_free(stream);
    return tine_stream_failed(-EINVAL);
}

static void close_source(tine_stream *stream) {
    TINE_SHIELD;
    for (; stream->source_drop && stream->shown;
         stream->shown--, stream->next += stream->source_size)
        drop_item(stream->source_drop, stream->next);
    stream->shown = 0;
    const struct source_kind *kind = stream->kind;
    stream->kind = NULL;
    if (kind && kind->close) kind->close(stream);
}

void tine_stream_free(tine_stream *stream) {
    if (!stream) return;
    if (stream->is_in_use) tine__die("tine_stream_free", "a call on the stream is in progress");
    if (!stream->is_over) close_source(stream);
    for (size_t i = 0; i < stream->step_count; i++) free(stream->steps[i].out);
    free(stream->steps);
    free(stream);
}

bool tine_stream_is_over(tine_stream *stream) { return !stream || stream->is_over; }

static tine_stream *add_step(tine_stream *stream, struct step step) {
    size_t count = stream->step_count;
    if (!(count & (count - 1))) { /* so the array doubles */
        struct step *steps = allocate(MAX(2 * count, 1) * sizeof *steps);
        if (!steps) return free(step.out), tine_stream_free(stream), NULL;
        copy_value(steps, stream->steps, count * sizeof *steps);
        free(stream->steps);
        stream->steps = steps;
    }
    stream->steps[stream->step_count++] = step;
    return stream;
}

tine_stream *tine_stream_map(tine_stream *stream, size_t size, tine_drop *drop, tine_mapper *fn,
                             void *ctx) {
    if (!stream || !fn) return tine__stream_refuse(stream);
    void *out = size < PTRDIFF_MAX / 4 ? allocate_item(size) : NULL;
    if (!out) return tine_stream_free(stream), NULL;
    stream->item_size = size;
    stream->drop = drop;
    return add_step(stream, (struct step){.map = fn, .ctx = ctx, .out = out});
}

tine_stream *tine_stream_filter(tine_stream *stream, bool (*keep)(const void *, void *),
                                void *ctx) {
    if (!stream || !keep) return tine__stream_refuse(stream);
    return add_step(stream, (struct step){.keep = keep, .ctx = ctx, .drop = stream->drop});
}

tine_stream *tine_stream_take(tine_stream *stream, size_t count) {
    if (!stream) return NULL;
    if (!count && !stream->outcome) stream->outcome = TINE_DONE;
    return add_step(stream, (struct step){.left = count});
}

/* Returns false if the item went no further. */
static ALWAYS_INLINE bool run_steps(tine_stream *stream, struct step *step, struct step *end,
                                    const void **item) {
    for (; step != end; step++) {
        if (step->map) {
            int result = step->map(step->out, *item, step->ctx);
            if (unlikely(result)) return stream_end(stream, result), false;
            *item = step->out;
        } else if (step->keep) {
            if (!step->keep(*item, step->ctx)) return drop_item(step->drop, *item), false;
        } else if (unlikely(--step->left == 0)) {
            stream->outcome = TINE_DONE;
        }
    }
    return true;
}

struct pace {
    size_t stretch, items;
    uint64_t looked_at;
};

/* Reading the clock costs more than a quick item does. */
static int look_around(struct pace *pace, tine_time deadline) {
    if (wait_begin(current_fiber())) return -ECANCELED;
    pace->items += pace->stretch;
    if (pace->items >= (deadline <= TINE_NO_WAIT ? GRACE : 0) && has_expired(deadline))
        return -ETIMEDOUT;
    if (pace->items < 8) return 0;
    uint64_t now = cpu_ticks();
    pace->stretch =
        now - pace->looked_at < QUICK_STRETCH ? MIN(2 * pace->stretch, LONGEST_STRETCH) : 1;
    pace->looked_at = now;
    return 0;
}

enum sink { TAKE_ONE, FOR_EACH, REDUCE };

struct sink_arguments {
    void *out;
    int (*each)(const void *, void *);
    tine_mapper *fold;
    void *ctx;
};

static ALWAYS_INLINE int sink_item(enum sink sink, struct sink_arguments to, size_t size,
                                   tine_drop *drop, const void *item) {
    if (sink == FOR_EACH) return to.each(item, to.ctx);
    if (sink == REDUCE) return to.fold(to.out, item, to.ctx);
    if (to.out)
        copy_value(to.out, item, size);
    else
        drop_item(drop, item);
    return TINE_DONE;
}

static int conclude(tine_stream *stream, enum sink sink) {
    if (!stream->is_over) close_source(stream);
    stream->is_over = true;
    return sink != TAKE_ONE && stream->outcome == TINE_DONE ? 0 : stream->outcome;
}

static ALWAYS_INLINE int run_items(tine_stream *stream, enum sink sink, struct sink_arguments to,
                                   tine_time deadline) {
    struct step *first = stream->steps, *end = first ? first + stream->step_count : NULL;
    struct pace pace = {.stretch = 1};
    for (size_t until_look = 1; likely(!stream->outcome); until_look--) {
        int result;
        if (unlikely(!until_look)) {
            if ((result = look_around(&pace, deadline))) return result;
            until_look = pace.stretch;
        }
        if (unlikely(!stream->shown) && (result = stream->kind->refill(stream, deadline))) {
            if (!stream->outcome) return result;
            break;
        }
        const void *item = stream->next;
        stream->next += stream->source_size;
        stream->shown--;
        if (!run_steps(stream, first, end, &item)) continue;
        result = sink_item(sink, to, stream->item_size, stream->drop, item);
        if (unlikely(result)) return result == TINE_DONE ? 0 : result < 0 ? result : -EINVAL;
    }
    return conclude(stream, sink);
}

static ALWAYS_INLINE int flow(tine_stream *stream, enum sink sink, struct sink_arguments to,
                              tine_time deadline) {
    if (unlikely(!stream)) return -ENOMEM;
    if (unlikely(stream->is_in_use)) return -EBUSY;
    if (wait_begin(current_fiber())) return -ECANCELED;
    stream->is_in_use = true;
    int result = run_items(stream, sink, to, deadline);
    stream->is_in_use = false;
    return result;
}

int tine_stream_next(tine_stream *stream, void *item, tine_time deadline) {
    return flow(stream, TAKE_ONE, (struct sink_arguments){.out = item}, deadline);
}

int tine_stream_for_each(tine_stream *stream, int (*fn)(const void *, void *), void *ctx,
                         tine_time deadline) {
    if (!fn) return -EINVAL;
    return flow(stream, FOR_EACH, (struct sink_arguments){.each = fn, .ctx = ctx}, deadline);
}

int tine_stream_reduce(tine_stream *stream, void *acc, tine_mapper *fold, void *ctx,
                       tine_time deadline) {
    if (!fold) return -EINVAL;
    return flow(stream, REDUCE, (struct sink_arguments){.out = acc, .fold = fold, .ctx = ctx},
                deadline);
}
