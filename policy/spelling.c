#include "policy/spelling.h"

#include <ctype.h>
#include <string.h>

#define WORD_MAX (sizeof(((struct spelling *)0)->nearest) - 1)

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// How many letters must be added, dropped, changed or swapped with their neighbour.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[WORD_MAX + 1][WORD_MAX + 1];
	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			size_t best = i + j;
			if (i > 0 && j > 0) {
				best = min_size(cost[i - 1][j], cost[i][j - 1]) + 1;
				best = min_size(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			}
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				best = min_size(best, cost[i - 2][j - 2] + 1U);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a_length][b_length];
}

void spelling_offer(struct spelling *spelling, const char *candidate, size_t length)
{
	size_t typed_length = strnlen(spelling->typed, WORD_MAX);
	length = min_size(length, WORD_MAX);
	size_t distance = edit_distance(spelling->typed, typed_length, candidate, length);
	// A word cut short or run on, like env for environment, is as near as a slip of one letter.
	size_t shared = min_size(typed_length, length);
	if (shared >= 3 && strncmp(spelling->typed, candidate, shared) == 0)
		distance = min_size(distance, 1);
	if (spelling->nearest[0] && distance >= spelling->distance)
		return;
	memcpy(spelling->nearest, candidate, length);
	spelling->nearest[length] = '\0';
	spelling->distance = distance;
}

bool spelling_is_close(const struct spelling *spelling)
{
	return spelling->nearest[0] && spelling->distance <= 1 + strlen(spelling->nearest) / 3;
}
