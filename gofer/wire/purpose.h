// What a call meant to do with a path that it missed, which decides the grant that would mend it. The Sentry
// sends its word as the op of a REPORT_MISS.
#pragma once

enum purpose {
	PURPOSE_READ,
	PURPOSE_CHANGE,  // the content or attributes of a file that exists
	PURPOSE_WRITE,   // the same, or make it if it is missing
	PURPOSE_MAKE,    // a name, unless it is there
	PURPOSE_MOVE,    // remove, rename or link a name that exists
	PURPOSE_REPLACE, // a name, whether or not it is there
	PURPOSE_COUNT,
};

extern const char *const purpose_words[PURPOSE_COUNT];

// A word that is not known is a read.
enum purpose purpose_of_word(const char *word);
