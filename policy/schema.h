// A JSON Schema of the policy file, for editors and validators, made from the table of options. It accepts
// every policy that the parser does. It judges keys, types and the spelling of quantities; hosts, globs and
// ranges only the parser judges.
#pragma once

#include "base/buffer.h"

// 0 or -ENOMEM.
MUST_CHECK int policy_schema_print(struct buffer *out);
