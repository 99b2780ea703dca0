// `sentryrun help --complete WORD...`, which the scripts in packaging/completions call with what follows
// "sentryrun" on the line, up to the word being typed. The first line of the answer is one of:
//
//   words            each further line is a candidate, perhaps with a tab and what it means
//   files, folders   the shell completes a path
//   command N        the last N words are a command, which the shell completes as such
//
// It knows only the usage lines and the table of options, and takes the kind of a value from its name there.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/text.h"
#include "policy/file_settings.h"
#include "policy/options.h"
#include "run/cli/commands.h"
#include "run/cli/words.h"
#include "run/session/registry.h"

#define MAX_TERMS 8

// A usage line taken apart. The texts point into `text`.
struct form {
	char text[128];
	const char *operands[MAX_TERMS]; // the subcommand's own words too
	size_t operand_count;
	struct {
		const char *name, *argument;
	} flags[MAX_TERMS];
	size_t flag_count;
	bool takes_options;
};

struct completion {
	const struct caller *caller;
	const char *typed;
	char kind[32];
	struct strings candidates;
	bool failed;
};

// Takes the brackets off a term, or off the first or last word of one.
static char *unbracket(char *word)
{
	size_t depth = 0;
	word += *word == '[';
	for (char *at = word; *at; at++) {
		if (*at == ']' && depth == 0) {
			*at = '\0';
			break;
		}
		depth += (*at == '[') - (*at == ']');
	}
	return word;
}

static void read_form(const char *usage, struct form *form)
{
	*form = (struct form){0};
	snprintf(form->text, sizeof(form->text), "%s", usage);
	for (char *rest = form->text; rest;) {
		char *word = strsep(&rest, " ");
		bool is_whole = word[strlen(word) - 1] == ']';
		word = unbracket(word);
		if (strcmp(word, "OPTIONS") == 0) {
			form->takes_options = true;
		} else if (*word != '-' && form->operand_count < MAX_TERMS) {
			form->operands[form->operand_count++] = word;
		} else if (strcmp(word, "--") != 0) {
			const char *argument = is_whole || !rest ? NULL : unbracket(strsep(&rest, " "));
			while (word && form->flag_count < MAX_TERMS) {
				form->flags[form->flag_count].name = strsep(&word, "|");
				form->flags[form->flag_count++].argument = argument;
			}
		}
	}
}

// The first `kept` bytes of what was typed stay in front of the word.
static void offer(struct completion *completion, size_t kept, const char *word, size_t length,
		  const char *meaning)
{
	const char *begun = completion->typed + kept;
	if (strlen(begun) > length || !text_starts_with(word, begun))
		return;
	char *line = mem_printf("%.*s%.*s%s%s", (int)kept, completion->typed, (int)length, word,
				meaning ? "\t" : "", meaning ? meaning : "");
	completion->failed |= strings_adopt(&completion->candidates, line) < 0;
}

static void offer_names(struct completion *completion, size_t kept, char *const *names)
{
	for (; names && *names; names++)
		offer(completion, kept, *names, strcspn(*names, "="), NULL);
}

static void offer_presets(struct completion *completion)
{
	const char *comma = strrchr(completion->typed, ',');
	SCOPED_STRINGS struct strings names = {0};
	completion->failed |= presets_list(completion->caller, &names) < 0;
	offer_names(completion, comma ? (size_t)(comma + 1 - completion->typed) : 0, names.items);
}

static void offer_sessions(struct completion *completion)
{
	struct failure ignored;
	SCOPED_FD int folder = session_folder_open(false, &ignored);
	SCOPED_STRINGS struct strings names = {0};
	if (folder >= 0 && session_names(folder, &names) == 0)
		offer_names(completion, 0, names.items);
}

static void offer_value(struct completion *completion, const char *name)
{
	if (islower((unsigned char)*name)) {
		for (size_t length; *name; name += length + (name[length] == '|'))
			offer(completion, 0, name, length = strcspn(name, "|"), NULL);
	} else if (text_starts_with(name, "DIR") || text_starts_with(name, "AT")) {
		snprintf(completion->kind, sizeof(completion->kind), "folders");
	} else if (text_starts_with(name, "PATH") || text_starts_with(name, "FILE") ||
		   strcmp(name, "OUT") == 0 || strcmp(name, "GLOB") == 0 || strcmp(name, "TARGET") == 0) {
		snprintf(completion->kind, sizeof(completion->kind), "files");
	} else if (strcmp(name, "NAME,...") == 0) {
		offer_presets(completion);
	} else if (strcmp(name, "NAME[=VALUE]") == 0) {
		offer_names(completion, 0, completion->caller->environment);
	} else if (strcmp(name, "NAME") == 0) {
		offer_sessions(completion);
	}
}

static void offer_flags(struct completion *completion, const struct form *form)
{
	for (size_t i = 0; i < form->flag_count; i++)
		offer(completion, 0, form->flags[i].name, strlen(form->flags[i].name), NULL);
	options_for_each(row)
		if (form->takes_options && row->flag)
			offer(completion, 0, row->flag, strlen(row->flag), row->help);
}

// The name of the value that the next word is, or NULL.
static const char *argument_of(const struct form *form, const char *word)
{
	for (size_t i = 0; i < form->flag_count; i++)
		if (strcmp(form->flags[i].name, word) == 0)
			return form->flags[i].argument;
	const struct option_row *row = flag_awaiting_value(word);
	return row ? row->argument : NULL;
}

// NULL past the last, unless that one repeats.
static const char *operand_at(const struct form *form, size_t index)
{
	if (index < form->operand_count)
		return form->operands[index];
	const char *last = form->operand_count ? form->operands[form->operand_count - 1] : "";
	return strstr(last, "...") ? last : NULL;
}

static bool is_keyword(const char *operand)
{
	return operand && islower((unsigned char)*operand) && !strchr(operand, '|');
}

// Adds what could come next, if the words are of this form.
static void follow(struct completion *completion, const struct form *form, char *const *words, size_t count)
{
	size_t place = 0;
	bool has_flags = true;
	for (size_t i = 0; i < count; i++) {
		const char *operand = operand_at(form, place);
		bool is_last = i + 1 == count;
		if (has_flags && words[i][0] == '-' && (words[i][1] || is_last) && !is_keyword(operand)) {
			has_flags = strcmp(words[i], "--") != 0;
			const char *argument = argument_of(form, words[i]);
			if (is_last)
				offer_flags(completion, form);
			else if (argument && ++i + 1 == count)
				offer_value(completion, argument);
		} else if (operand && strcmp(operand, "COMMAND") == 0) {
			snprintf(completion->kind, sizeof(completion->kind), "command %zu", count - i);
			return;
		} else if (is_last && operand) {
			offer_value(completion, operand);
		} else if (is_keyword(operand) && strcmp(operand, words[i]) != 0) {
			return;
		} else {
			place++;
		}
	}
}

static void complete(struct completion *completion, char *const *words, size_t count)
{
	struct form form, run = {0};
	bool is_subcommand = false;
	for (size_t i = 0; usage_lines[i]; i++) {
		read_form(usage_lines[i], &form);
		follow(completion, &form, words, count);
		is_subcommand |= count > 1 && strcmp(form.operands[0], words[0]) == 0;
		if (usage_lines[i][0] == '[')
			read_form(usage_lines[i] + strcspn(usage_lines[i], " ") + 1, &run);
	}
	// The subcommand in brackets may be left out.
	if (!is_subcommand && completion->candidates.count == 0)
		follow(completion, &run, words, count);
}

int complete_words(const struct caller *caller, char *const *words)
{
	size_t count = 0;
	while (words[count])
		count++;
	struct completion completion = {caller, count ? words[count - 1] : "", .kind = "words"};
	complete(&completion, words, count);
	strings_sort_unique(&completion.candidates);
	SCOPED_BUFFER struct buffer out = {.failed = completion.failed};
	buffer_printf(&out, "%s\n", completion.kind);
	for (size_t i = 0; i < completion.candidates.count; i++)
		buffer_printf(&out, "%s\n", completion.candidates.items[i]);
	strings_free(&completion.candidates);
	return print_result(&out, 0);
}
