#include "gofer/wire/purpose.h"

#include <string.h>

const char *const purpose_words[PURPOSE_COUNT] = {
	[PURPOSE_READ] = "read", [PURPOSE_CHANGE] = "change", [PURPOSE_WRITE] = "write",
	[PURPOSE_MAKE] = "make", [PURPOSE_MOVE] = "move",     [PURPOSE_REPLACE] = "replace",
};

enum purpose purpose_of_word(const char *word)
{
	for (enum purpose purpose = 0; purpose < PURPOSE_COUNT; purpose++)
		if (strcmp(word, purpose_words[purpose]) == 0)
			return purpose;
	return PURPOSE_READ;
}
