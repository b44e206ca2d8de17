#include "task/macro_cases.h"

TEST_ONCE(macros_work_without_optimisation) { check_macros(); }
