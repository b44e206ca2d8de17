/* Checks a pipeline's description, and lays out its memory. */
#include "algorithm/pipeline.h"

#include <tine/pool.h>

#define ITEMS_PER_WORKER 4
#define MAX_IN_FLIGHT (1 << 24)
#define MAX_STAGES 4096
#define MAX_ITEM_SIZE ((size_t)1 << 32)

static bool are_valid(const tine_stage *stages, size_t count,
                      const tine_pipeline_options *options) {
    if (!stages || !count || count > MAX_STAGES || stages[0].kind == TINE_PARALLEL) return false;
    for (size_t i = 0; i < count; i++)
        if (!stages[i].run || (unsigned)stages[i].kind > TINE_PARALLEL) return false;
    return options->in_flight <= MAX_IN_FLIGHT && options->item_size <= MAX_ITEM_SIZE &&
           (!options->items || (options->in_flight && options->item_size)) &&
           RESERVED_IS_ZERO(options);
}

static bool needs_ring(const tine_stage *stages, size_t index) {
    return index && stages[index].kind == TINE_IN_ORDER;
}

int tine_pipeline(const tine_stage *stages, size_t count, const tine_pipeline_options *options,
                  tine_time deadline) {
    static const tine_pipeline_options defaults;
    if (!options) options = &defaults;
    if (!are_valid(stages, count, options)) return -EINVAL;
    size_t in_flight =
        options->in_flight ? options->in_flight : (size_t)ITEMS_PER_WORKER * tine_workers();
    size_t item_size = options->item_size ? options->item_size : sizeof(void *);
    size_t stride = options->items ? item_size : round_up(item_size, CACHE_LINE), ring = 1,
           rings = 0;
    while (ring < in_flight) ring *= 2;
    for (size_t i = 0; i < count; i++) rings += needs_ring(stages, i);

    /* An item's memory is first touched when it is first used. */
    char *own_items = options->items ? NULL : allocate_aligned(CACHE_LINE, in_flight * stride);
    char *items = options->items ? options->items : own_items;
    struct ticket *tickets = allocate_lines(
        in_flight * sizeof *tickets + count * sizeof(struct gate) + rings * ring * sizeof(void *));
    if (!items || !tickets) return free(own_items), free(tickets), -ENOMEM;
    struct gate *gates = (struct gate *)(tickets + in_flight);
    struct ticket **next_ring = (struct ticket **)(gates + count);
    for (size_t i = 0; i < count; i++)
        if (needs_ring(stages, i)) gates[i].parked = next_ring, next_ring += ring;
    for (size_t i = 0; i < in_flight; i++)
        tickets[i] = (struct ticket){.next = i + 1 < in_flight ? &tickets[i + 1] : NULL,
                                     .item = items + i * stride};

    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = count,
        .item_size = item_size,
        .ring_mask = ring - 1,
        .clears_items = !options->items,
        .release = options->release,
        .gates = gates,
        .stop_at = NEVER,
        .free = tickets,
        .all = tickets,
        .in_flight = in_flight,
    };
    int result = tine__carry_all(&pipeline, deadline);
    free(own_items);
    free(tickets);
    return result;
}
