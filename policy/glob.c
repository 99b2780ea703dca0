#include "policy/glob.h"

#include <string.h>
#include <wctype.h>

#include "base/escape.h"

#define SPECIAL "*?[\\"
#define NOT_UTF8 0x110000 // added to a stray byte, which so equals no character

// The characters of one name, read one by one. A copy is a bookmark.
struct reader {
	const char *at, *end;
	const char *pending; // what is left of a character that folds to several
	bool folds;
};

// What Unicode's case folding turns into ASCII.
static const char *folded_to_ascii(uint32_t character)
{
	static const char *const ligatures[] = {"ff", "fi", "fl", "ffi", "ffl", "st", "st"};
	if (character >= 0xfb00 && character <= 0xfb06)
		return ligatures[character - 0xfb00];
	if (character == 0xdf || character == 0x1e9e)
		return "ss";
	if (character == 0x17f)
		return "s";
	return character == 0x212a ? "k" : NULL;
}

// Joiners and direction marks, which such file systems skip.
static bool is_ignorable(uint32_t character)
{
	return character == 0xad || character == 0xfeff || (character >= 0x200b && character <= 0x200f) ||
	       (character >= 0x202a && character <= 0x202e) || (character >= 0x2060 && character <= 0x206f);
}

// 0 at the end.
static uint32_t read_character(struct reader *reader)
{
	if (reader->pending && *reader->pending)
		return (uint8_t)*reader->pending++;
	while (reader->at < reader->end) {
		uint32_t character = (uint8_t)*reader->at;
		if (character < 0x80) {
			reader->at++;
			return reader->folds && character >= 'A' && character <= 'Z' ? character + ('a' - 'A')
										     : character;
		}
		size_t size = utf8_decode(reader->at, (size_t)(reader->end - reader->at), &character);
		if (size == 0)
			return NOT_UTF8 + (uint8_t)*reader->at++;
		reader->at += size;
		if (!reader->folds)
			return character;
		reader->pending = folded_to_ascii(character);
		if (reader->pending)
			return (uint8_t)*reader->pending++;
		if (!is_ignorable(character))
			return character;
	}
	return 0;
}

static bool skip(struct reader *reader, char wanted)
{
	bool found =
		!(reader->pending && *reader->pending) && reader->at < reader->end && *reader->at == wanted;
	reader->at += found;
	return found;
}

static uint32_t read_literal(struct reader *glob)
{
	skip(glob, '\\');
	return read_character(glob);
}

// Reads "[:digit:]" or the like, if that comes next.
static wctype_t read_class_name(struct reader *glob)
{
	size_t left = (size_t)(glob->end - glob->at);
	const char *end =
		left > 2 && memcmp(glob->at, "[:", 2) == 0 ? memmem(glob->at + 2, left - 2, ":]", 2) : NULL;
	char name[8] = "";
	if (!end || end - glob->at - 2 >= (ptrdiff_t)sizeof(name))
		return 0;
	memcpy(name, glob->at + 2, (size_t)(end - glob->at - 2));
	glob->at = end + 2;
	return wctype(glob->folds && strcmp(name, "upper") == 0 ? "lower" : name);
}

// Reads a set from after its "[". 1 if it holds the character, 0 if not, -1 if it has no end.
static int read_set(struct reader *glob, uint32_t character)
{
	bool is_negated = skip(glob, '!') || skip(glob, '^');
	bool found = false;
	do {
		wctype_t class = read_class_name(glob);
		if (class) {
			found |= character < 0x80 && iswctype(character, class);
			continue;
		}
		uint32_t low = read_literal(glob);
		bool is_range = glob->end - glob->at >= 2 && glob->at[1] != ']' && skip(glob, '-');
		uint32_t high = is_range ? read_literal(glob) : low;
		if (!high)
			return -1;
		found |= character >= low && character <= high;
	} while (!skip(glob, ']'));
	return found != is_negated;
}

static bool takes_character(struct reader *glob, uint32_t character)
{
	if (skip(glob, '?'))
		return character != 0;
	if (skip(glob, '['))
		return character != 0 && read_set(glob, character) == 1;
	return read_literal(glob) == character;
}

// Only the latest star ever needs to take more.
static bool name_matches(struct reader glob, struct reader name)
{
	struct reader after_star = {0}, taken = {0};
	for (;;) {
		if (skip(&glob, '*')) {
			after_star = glob;
			taken = name;
			continue;
		}
		uint32_t character = read_character(&name);
		if (takes_character(&glob, character)) {
			if (!character)
				return true;
			continue;
		}
		if (!after_star.at || !read_character(&taken))
			return false;
		glob = after_star;
		name = taken;
	}
}

// Takes the first name off a path or a glob.
static struct reader take_name(struct reader *path)
{
	const char *slash = memchr(path->at, '/', (size_t)(path->end - path->at));
	struct reader name = {path->at, slash ? slash : path->end, NULL, path->folds};
	path->at = slash ? slash + 1 : path->end;
	return name;
}

static bool is_double_star(struct reader name)
{
	return name.end - name.at == 2 && name.at[0] == '*' && name.at[1] == '*';
}

// As name_matches, a level up.
static bool path_matches(struct reader glob, struct reader path)
{
	struct reader after_stars = {0}, taken = {0};
	while (path.at < path.end) {
		bool has_more = glob.at < glob.end;
		struct reader part = take_name(&glob);
		if (is_double_star(part)) {
			if (glob.at == glob.end)
				return true;
			after_stars = glob;
			taken = path;
		} else if (!has_more || !name_matches(part, take_name(&path))) {
			if (!after_stars.at)
				return false;
			take_name(&taken);
			glob = after_stars;
			path = taken;
		}
	}
	return glob.at == glob.end;
}

// Leaves out the first and the final slash.
static struct reader open_glob(const char *glob, unsigned flags, bool *is_anchored)
{
	struct reader reader = {glob, glob + strlen(glob), NULL, flags & GLOB_IGNORE_CASE};
	if (reader.end - glob > 1 && reader.end[-1] == '/')
		reader.end--;
	*is_anchored = memchr(glob, '/', (size_t)(reader.end - glob));
	reader.at += strncmp(glob, "./", 2) == 0 && *is_anchored;
	skip(&reader, '/');
	return reader;
}

bool glob_matches(const char *glob, const char *path, size_t length, unsigned flags)
{
	bool is_anchored;
	struct reader pattern = open_glob(glob, flags, &is_anchored);
	if (length == 0 || (*pattern.end == '/' && !(flags & GLOB_IS_FOLDER)))
		return false;
	struct reader subject = {path, path + length, NULL, pattern.folds};
	if (is_anchored)
		return path_matches(pattern, subject);
	const char *slash = memrchr(path, '/', length);
	subject.at = slash ? slash + 1 : path;
	return name_matches(pattern, subject);
}

bool glob_may_match_below(const char *glob, const char *folder, unsigned flags)
{
	bool is_anchored;
	struct reader pattern = open_glob(glob, flags, &is_anchored);
	struct reader subject = {folder, folder + strlen(folder), NULL, pattern.folds};
	while (is_anchored && subject.at < subject.end && pattern.at < pattern.end) {
		struct reader part = take_name(&pattern);
		if (is_double_star(part))
			return true;
		if (!name_matches(part, take_name(&subject)))
			return false;
	}
	return pattern.at < pattern.end;
}

bool glob_is_anchored(const char *glob)
{
	bool is_anchored;
	struct reader pattern = open_glob(glob, 0, &is_anchored);
	return is_anchored && !is_double_star(take_name(&pattern));
}

bool glob_same_name(const char *a, size_t a_length, const char *b, size_t b_length)
{
	struct reader first = {a, a + a_length, NULL, true}, second = {b, b + b_length, NULL, true};
	for (;;) {
		uint32_t character = read_character(&first);
		if (character != read_character(&second))
			return false;
		if (!character)
			return true;
	}
}

static const char *name_problem(struct reader name)
{
	size_t length = (size_t)(name.end - name.at);
	if (length <= 2 && memcmp(name.at, "..", length) == 0)
		return "it has an empty, \".\" or \"..\" part";
	while (name.at < name.end) {
		if (!skip(&name, '[')) {
			if (!read_literal(&name))
				return "a backslash has nothing to escape";
		} else if (read_set(&name, 0) < 0) {
			return "a [ is never closed; write \\[ for the character itself";
		}
	}
	return NULL;
}

const char *glob_problem(const char *glob)
{
	bool is_anchored;
	struct reader pattern = open_glob(glob, 0, &is_anchored);
	const char *problem = pattern.at == pattern.end ? "it names nothing" : NULL;
	while (!problem && pattern.at < pattern.end)
		problem = name_problem(take_name(&pattern));
	return problem;
}

void glob_add_literal(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		if (strchr(SPECIAL, *text))
			buffer_add_text(out, "\\");
		buffer_add(out, text, 1);
	}
}

size_t glob_literal_length(const char *glob)
{
	size_t length = strcspn(glob, SPECIAL);
	if (!glob[length])
		return length;
	const char *slash = memrchr(glob, '/', length);
	return slash ? (size_t)(slash - glob) : 0;
}
