#include "policy/flags.h"

#include <stdio.h>
#include <string.h>

#include "base/escape.h"
#include "policy/options.h"
#include "policy/spelling.h"

struct flag_reader {
	char *const *word;
	const char *letters; // what is left of a word such as -qe
	struct failure *failure;
};

struct flag {
	const struct option_row *row;
	const char *argument;
};

static int unknown_flag(const struct flag_reader *reader, const char *word)
{
	char name[64];
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
	struct spelling spelling = {.typed = name + strspn(name, "-")};
	options_for_each(row)
		if (row->flag)
			spelling_offer(&spelling, row->flag + 2, strlen(row->flag + 2));
	if (strlen(spelling.typed) > 1 && spelling_is_close(&spelling))
		return refuse(reader->failure, "unknown flag %s; did you mean --%s?", escaped(name).text,
			      spelling.nearest);
	return refuse(reader->failure, "unknown flag %s; `sentryrun help` lists them", escaped(name).text);
}

static int read_long_flag(struct flag_reader *reader, struct flag *out)
{
	const char *word = *reader->word++;
	size_t length = strcspn(word, "=");
	options_for_each(row) {
		if (row->flag && strlen(row->flag) == length && strncmp(row->flag, word, length) == 0) {
			*out = (struct flag){row, word[length] ? word + length + 1 : NULL};
			return 0;
		}
	}
	return unknown_flag(reader, word);
}

static int read_letter(struct flag_reader *reader, struct flag *out)
{
	if (!*reader->letters) {
		reader->letters = *reader->word++ + 1;
		// -env and -quiet are slips for the long flags, not -e with the argument "nv".
		options_for_each(row)
			if (row->flag && strcmp(row->flag + 2, reader->letters) == 0)
				return unknown_flag(reader, reader->word[-1]);
	}
	options_for_each(row) {
		if (row->letter != *reader->letters)
			continue;
		*out = (struct flag){row, *++reader->letters && row->argument ? reader->letters : NULL};
		if (out->argument)
			reader->letters = "";
		return 0;
	}
	return unknown_flag(reader, reader->word[-1]);
}

// 1 for a flag, 0 at their end.
static int read_flag(struct flag_reader *reader, struct flag *out)
{
	const char *word = *reader->word;
	if (!*reader->letters) {
		if (!word || word[0] != '-' || !word[1])
			return 0;
		if (strcmp(word, "--") == 0) {
			reader->word++;
			return 0;
		}
	}
	int error =
		*reader->letters || word[1] != '-' ? read_letter(reader, out) : read_long_flag(reader, out);
	if (error < 0)
		return error;

	const struct option_row *row = out->row;
	if (!row->argument)
		return out->argument ? refuse(reader->failure, "%s takes no value", row->flag) : 1;
	if (!out->argument && (!*reader->word || strncmp(*reader->word, "--", 2) == 0))
		return refuse(reader->failure, "%s needs a value: %s %s", row->flag, row->flag,
			      row->argument);
	if (!out->argument)
		out->argument = *reader->word++;
	return 1;
}

static int apply_flags(char *const *words, struct source source, bool first)
{
	struct flag_reader reader = {words, "", source.failure};
	struct flag flag;
	int found;
	while ((found = read_flag(&reader, &flag)) > 0) {
		source.origin = flag.row->flag;
		int error = flag.row->comes_first == first ? flag.row->apply(&source, flag.argument) : 0;
		if (error < 0) {
			failure_prefix(source.failure, "%s", source.origin);
			return error;
		}
	}
	return found < 0 ? found : (int)(reader.word - words);
}

// A launch that is refused has a result too, wherever the flag for that stands. What follows an unknown flag
// is taken for its value only if the command is known to begin later.
static void find_result_flag(char *const *words, struct source source)
{
	struct failure ignored;
	source.failure = &ignored;
	char *const *end = words;
	while (*end && strcmp(*end, "--") != 0)
		end++;
	struct flag_reader reader = {words, "", &ignored};
	struct flag flag;
	for (int found; reader.word <= end && (found = read_flag(&reader, &flag)) != 0;) {
		if (found > 0 && strcmp(flag.row->flag, "--result") == 0)
			flag.row->apply(&source, flag.argument);
		if (found < 0) {
			reader.letters = "";
			reader.word += *end && reader.word < end && **reader.word != '-';
		}
	}
}

int flags_parse(char *const *words, const struct caller *caller, struct settings *settings,
		struct failure *failure)
{
	struct source source = {
		.settings = settings, .caller = caller, .folder = caller->folder, .failure = failure};
	int error = apply_flags(words, source, true);
	int result = error < 0 ? error : apply_flags(words, source, false);
	if (result < 0)
		find_result_flag(words, source);
	return result;
}

struct flag_survey flags_survey(char *const *words)
{
	struct failure ignored;
	struct flag_reader reader = {words, "", &ignored};
	struct flag_survey survey = {0};
	struct flag flag;
	int found;
	while ((found = read_flag(&reader, &flag)) > 0) {
		survey.has_help |= strcmp(flag.row->flag, "--help") == 0;
		survey.has_version |= strcmp(flag.row->flag, "--version") == 0;
	}
	if (found < 0)
		survey = (struct flag_survey){0};
	while (found < 0 && *reader.word)
		reader.word++;
	survey.word_count = (size_t)(reader.word - words);
	return survey;
}

void flags_describe(struct buffer *out)
{
	options_for_each(row) {
		if (!row->flag || !row->help)
			continue;
		char usage[64];
		snprintf(usage, sizeof(usage), "%s%s %s",
			 row->letter ? (char[]){'-', row->letter, ',', ' ', '\0'} : "", row->flag,
			 row->argument ? row->argument : "");
		buffer_printf(out, "  %-25s %s\n", usage, row->help);
	}
}
