#ifndef TINE_SYNC_ITEM_SIZE_H
#define TINE_SYNC_ITEM_SIZE_H

#include <tine/channel.h>
#include <tine/generator.h>

size_t tine__chan_item_size(const tine_chan *chan);
size_t tine__generator_item_size(const tine_generator *generator);

#endif
