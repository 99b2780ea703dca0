#include "gofer/net/greeting.h"

#include <ctype.h>

#include "gofer/net/http_head.h"

static enum greeting_kind read_character(struct greeting *greeting, unsigned char character)
{
	static const char version[] = " HTTP/";
	// Some servers part words at any character that their language calls a space.
	bool is_space = isspace(character) || (character >= 0x1c && character <= 0x1f) || character == 0x85 ||
			character == 0xa0;
	if (greeting->place == BEFORE_FIRST_WORD && is_space)
		return GREETING_UNDECIDED;
	if (character == '\n')
		return GREETING_OTHER;
	if (greeting->place != AFTER_FIRST_WORD && !is_space) {
		greeting->place = IN_FIRST_WORD;
		return http_is_token_character((char)character) ? GREETING_UNDECIDED : GREETING_OTHER;
	}
	greeting->place = AFTER_FIRST_WORD;
	if (is_space)
		greeting->matched = 1;
	else
		greeting->matched =
			toupper(character) == version[greeting->matched] ? greeting->matched + 1 : 0;
	return version[greeting->matched] ? GREETING_UNDECIDED : GREETING_HTTP;
}

enum greeting_kind greeting_read(struct greeting *greeting, struct span more)
{
	for (size_t i = 0; i < more.length && greeting->kind == GREETING_UNDECIDED; i++)
		greeting->kind = read_character(greeting, (unsigned char)more.at[i]);
	return greeting->kind;
}

bool greeting_is_like_http(struct span start)
{
	static const char *const methods[] = {"GET ",   "HEAD ",    "POST ",  "PUT ",    "DELETE ",
					      "PATCH ", "OPTIONS ", "TRACE ", "CONNECT "};
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (memcmp(start.at, methods[i], min_size(start.length, strlen(methods[i]))) == 0)
			return true;
	return false;
}
