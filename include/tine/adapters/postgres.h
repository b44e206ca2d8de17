#ifndef TINE_ADAPTERS_POSTGRES_H
#define TINE_ADAPTERS_POSTGRES_H

#include <libpq-fe.h>
#include <tine.h>

typedef struct tine_postgres tine_postgres;

/* Zero means the default. */
typedef struct tine_postgres_options {
    unsigned connections; /* the most at once */
    uint64_t reserved[4];
} tine_postgres_options;

/* Connects only when a call needs to. */
TINE__API int tine_postgres_new(const char *conninfo, const tine_postgres_options *options,
                                tine_postgres **out);

/* Runs one statement with text parameters on a connection of the pool. `result` may be NULL.
 * Returns 0, or -errno; *result, for PQclear, is set whenever the server answered. */
TINE__API int tine_postgres_query(tine_postgres *pool, const char *sql, int count,
                                  const char *const *values, PGresult **result, tine_time deadline);

TINE__API void tine_postgres_free(tine_postgres *pool);

#endif
