/* PostgreSQL through libpq, with a bounded pool of connections. Link tine::postgres.
 *
 * Each call with a deadline may wait, and returns 0, -EINVAL, -ENOMEM, or:
 *   -EIO           the server refused the statement, and *result says why
 *   -ECONNREFUSED  no connection could be made, so nothing was sent
 *   -ECONNRESET    the connection was lost; the statement may have taken effect
 *   -ETIMEDOUT, -ECANCELED
 *                  a statement that was sent is abandoned: it is cancelled on the server, in the
 *                  background, but may have taken effect
 * No statement is ever sent twice. `result` may be NULL; else *result is always set, to NULL or to
 * a result for PQclear. */
#ifndef TINE_ADAPTERS_POSTGRES_H
#define TINE_ADAPTERS_POSTGRES_H

#include <libpq-fe.h>
#include <tine.h>

typedef struct tine_postgres tine_postgres;

/* Zero means the default. */
typedef struct tine_postgres_options {
    unsigned connections; /* the most at once; default 16 */
    tine_time patience;   /* to cancel and roll back, before closing instead; default 5 s */
    uint64_t reserved[4];
} tine_postgres_options;

/* `conninfo` is libpq's URL or keywords, and is copied. Connects only when a call needs to.
 * Returns 0, -EINVAL or -ENOMEM. */
TINE__API int tine_postgres_new(const char *conninfo, const tine_postgres_options *options,
                                tine_postgres **out);

/* Runs one statement on a connection of the pool, with `count` text parameters, of which a NULL
 * one is SQL's NULL. COPY to or from the client gives -ENOTSUP. */
TINE__API int tine_postgres_query(tine_postgres *pool, const char *sql, int count,
                                  const char *const *values, PGresult **result, tine_time deadline);

/* Lends a connection, in non-blocking mode and in no transaction, for one caller at a time.
 * *out is NULL after an error. Do not give it to PQfinish or PQreset. */
TINE__API int tine_postgres_acquire(tine_postgres *pool, PGconn **out, tine_time deadline);

/* Runs one statement on a lent connection. Also returns -EBUSY if one is in progress there, and
 * -ECONNABORTED if one was abandoned, after which the connection is good only for releasing. */
TINE__API int tine_postgres_query_on(PGconn *connection, const char *sql, int count,
                                     const char *const *values, PGresult **result,
                                     tine_time deadline);

/* Completes what a PQsend function began on a lent connection, and gives the last result or the
 * first error. A COPY, a row in single-row mode and a pipeline's sync are given as they come: call
 * it again for what follows. Also returns -ECONNABORTED, as above. */
TINE__API int tine_postgres_await(PGconn *connection, PGresult **result, tine_time deadline);

/* Gives a connection back, in any state; a statement in progress is cancelled, and a transaction
 * rolled back. Never waits. Ignores NULL. */
TINE__API void tine_postgres_release(PGconn *connection);

/* Writes libpq's reason for the latest failure to connect, or "", cut to fit. Returns `text`. */
TINE__API char *tine_postgres_connect_error(tine_postgres *pool, char *text, size_t size);

/* Waits for connecting and cleaning up, which connect_timeout and `patience` limit, and cannot be
 * cancelled. Aborts if a connection is still lent. Ignores NULL. */
TINE__API void tine_postgres_free(tine_postgres *pool);

#endif
