#include "client.h"
const struct client redis_client = {0};
