#include "run/cli/words.h"

#include <string.h>

#include "policy/options.h"

bool flag_take(char *const **words, const char *flag, char letter, const char **value)
{
	const char *word = **words;
	size_t length = strlen(flag);
	if (!word)
		return false;
	bool is_long = strncmp(word, flag, length) == 0 && (!word[length] || word[length] == '=');
	if (!is_long && !(letter && word[0] == '-' && word[1] == letter))
		return false;
	const char *rest = word + (is_long ? length : 2);
	++*words;
	if (*rest)
		*value = rest + is_long;
	else
		*value = **words ? *(*words)++ : NULL;
	return true;
}

static const struct option_row *row_of_letter(char letter)
{
	options_for_each(row)
		if (row->letter == letter)
			return row;
	return NULL;
}

const struct option_row *flag_awaiting_value(const char *word)
{
	options_for_each(row)
		if (row->flag && strcmp(row->flag, word) == 0)
			return row->argument ? row : NULL;
	for (const char *letter = word + 1; word[1] != '-' && *letter; letter++) {
		const struct option_row *row = row_of_letter(*letter);
		if (row && row->argument)
			return letter[1] ? NULL : row;
	}
	return NULL;
}

size_t flag_word_count(char *const *words)
{
	return words[1] && flag_awaiting_value(words[0]) ? 2 : 1;
}
