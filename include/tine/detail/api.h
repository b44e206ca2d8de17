/* What every public header needs in order to serve both C and C++. */
#ifndef TINE_DETAIL_API_H
#define TINE_DETAIL_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TINE__API extern "C" __attribute__((visibility("default")))
#else
#define TINE__API extern __attribute__((visibility("default")))
#endif

/* Prints "tine: CALL: CAUSE" on stderr and aborts. */
TINE__API void tine__die(const char *call, const char *cause) __attribute__((noreturn, cold));

#endif
