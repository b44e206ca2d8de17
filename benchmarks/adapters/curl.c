#include "client.h"
const struct client curl_client = {0};
