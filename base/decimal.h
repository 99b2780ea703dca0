// Whole numbers as people write them: digits alone, with none of strtoul's signs, spaces or bases.
#pragma once

#include "base/checked.h"

MUST_CHECK static inline bool decimal_parse(const char *text, size_t length, uint64_t largest, uint64_t *out)
{
	uint64_t value = 0;
	for (size_t i = 0; i < length; i++)
		if (text[i] < '0' || text[i] > '9' || mul_overflows(value, 10, &value) ||
		    add_overflows(value, text[i] - '0', &value))
			return false;
	if (length == 0 || value > largest)
		return false;
	*out = value;
	return true;
}
