#include "task/macro_cases.h"

TEST(macros_take_any_signature_and_join_when_a_block_is_left) { check_macros(); }
