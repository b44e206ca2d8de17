#include "client.h"
const struct client postgres_client = {0};
