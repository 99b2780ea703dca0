#include "policy/url_path.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

// Segments, each followed by a NUL.
struct segments {
	char text[URL_PATH_MAX + 1];
	size_t length;
	bool climbs; // it had a ".."
	bool is_odd; // it had something that makes servers count its segments differently
};

// The next character, decoded; 0 for a control character or a broken escape.
static char next_character(const char **at)
{
	unsigned char character = (unsigned char)*(*at)++;
	if (character == '%') {
		if (!isxdigit((unsigned char)(*at)[0]) || !isxdigit((unsigned char)(*at)[1]))
			return 0;
		character = (unsigned char)strtoul((char[]){(*at)[0], (*at)[1], '\0'}, NULL, 16);
		*at += 2;
	}
	return (char)(iscntrl(character) ? 0 : character);
}

static void drop_segment(struct segments *path)
{
	const char *end = path->length ? memrchr(path->text, '\0', path->length - 1) : NULL;
	path->length = end ? (size_t)(end - path->text) + 1 : 0;
}

// Ends the segment that starts at `start`. False if it is not clear.
static bool end_segment(struct segments *path, size_t start, bool is_last)
{
	char *segment = path->text + start;
	path->text[path->length++] = '\0';
	// Some servers cut a segment at a semicolon, or decode it again, before they look for dots.
	size_t dots = strspn(segment, ".");
	if ((dots > 0 && dots <= 2 && (segment[dots] == ';' || segment[dots] == ' ')) ||
	    strcasestr(segment, "%2e") || strcasestr(segment, "%2f") || strcasestr(segment, "%5c"))
		return false;
	path->is_odd |= segment[0] == ';' || (!segment[0] && !is_last);
	if (dots > 2 || segment[dots])
		return true;

	path->length = start;
	path->climbs |= dots == 2;
	if (dots == 2)
		drop_segment(path);
	if (is_last)
		path->text[path->length++] = '\0';
	return true;
}

static bool split(const char *text, bool liberally, struct segments *out)
{
	out->length = 0;
	out->climbs = out->is_odd = false;
	if (*text++ != '/' || strlen(text) >= URL_PATH_MAX)
		return false;
	size_t start = 0;
	while (*text) {
		bool is_slash = *text == '/';
		char character = next_character(&text);
		bool may_separate = !is_slash && (character == '/' || character == '\\');
		out->is_odd |= may_separate;
		if (!character)
			return false;
		if (!is_slash && !(may_separate && liberally)) {
			out->text[out->length++] = character;
			continue;
		}
		if (!end_segment(out, start, false))
			return false;
		start = out->length;
	}
	return end_segment(out, start, true) && !(out->climbs && out->is_odd);
}

static size_t after(const struct segments *path, size_t at)
{
	return at + strlen(path->text + at) + 1;
}

// Only the latest ** ever has to take more, so this needs no recursion.
static bool segments_match(const struct segments *pattern, const struct segments *path)
{
	size_t want = 0, have = 0, resume_want = 0, resume_have = 0;
	while (have < path->length) {
		if (want < pattern->length && strcmp(pattern->text + want, "**") == 0) {
			want = resume_want = after(pattern, want);
			resume_have = have;
		} else if (want < pattern->length &&
			   fnmatch(pattern->text + want, path->text + have, FNM_NOESCAPE) == 0) {
			want = after(pattern, want);
			have = after(path, have);
		} else if (resume_want) {
			want = resume_want;
			have = resume_have = after(path, resume_have);
		} else {
			return false;
		}
	}
	return want == pattern->length;
}

static bool matches_when_read(const char *pattern, const char *path, bool liberally)
{
	struct segments wanted, given;
	return split(pattern, liberally, &wanted) && split(path, liberally, &given) &&
	       segments_match(&wanted, &given);
}

bool url_path_is_clear(const char *path)
{
	struct segments segments;
	return split(path, false, &segments) && split(path, true, &segments);
}

bool url_path_matches(const char *pattern, const char *path)
{
	return matches_when_read(pattern, path, false) && matches_when_read(pattern, path, true);
}
