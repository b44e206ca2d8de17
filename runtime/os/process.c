#include "os/process.h"

#include <dlfcn.h>
#include <link.h>

void tine__stay_loaded(void) {
    static const char inside_this_object;
    Dl_info symbol;
    struct link_map *object;
    /* The program itself has an empty name, and needs no holding. */
    if (dladdr1(&inside_this_object, &symbol, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name)
        dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
