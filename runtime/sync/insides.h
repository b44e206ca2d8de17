/* What streams need to know about their sources. */
#ifndef TINE_SYNC_INSIDES_H
#define TINE_SYNC_INSIDES_H

#include <tine/channel.h>
#include <tine/generator.h>

size_t tine__chan_item_size(const tine_chan *chan);
size_t tine__generator_item_size(const tine_generator *generator);

/* Whether it is drained, and was closed with that error. */
bool tine__chan_has_ended_with(tine_chan *chan, int error);

#endif
