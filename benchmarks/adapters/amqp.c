#include "client.h"
const struct client amqp_client = {0};
